#pragma once
#include <cstdlib>
#include <cstdint>
#define TUNE(name, value) ([] { static const int64_t v = getenv(#name) ? atoll(getenv(#name)) : (value); return v; }())
