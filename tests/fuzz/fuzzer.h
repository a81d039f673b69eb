#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "plumb/error.h"

/// Each fuzzer defines this. Any exception but a plumb::Error that blames the input is a finding.
void read_fuzzed(std::span<const std::byte> bytes);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    read_fuzzed(std::as_bytes(std::span(data, size)));
  } catch (const plumb::Error& error) {
    if (error.code() == plumb::ErrorCode::Internal) throw;
  }
  return 0;
}
