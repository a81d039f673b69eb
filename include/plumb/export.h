#pragma once

/// Marks the few symbols that the shared libraries export; all others are hidden.
#define PLUMB_API __attribute__((visibility("default")))
