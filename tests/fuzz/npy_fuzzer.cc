#include "fuzz/fuzzer.h"
#include "io/npy.h"

void read_fuzzed(std::span<const std::byte> bytes) { plumb::read_npy(bytes); }
