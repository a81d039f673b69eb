#pragma once
#include <cstdint>
#include <cstdlib>
#define TUNE(name, value)                                                    \
  ([] {                                                                      \
    static const int64_t v = getenv(#name) ? atoll(getenv(#name)) : (value); \
    return v;                                                                \
  }())
