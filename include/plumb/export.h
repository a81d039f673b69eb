#pragma once

/// Marks the few symbols that the shared libraries export; all others are hidden.
#if !defined(_WIN32)
#define PLUMB_API __attribute__((visibility("default")))
#elif defined(PLUMB_BUILDING)
#define PLUMB_API __declspec(dllexport)
#else
#define PLUMB_API
#endif
