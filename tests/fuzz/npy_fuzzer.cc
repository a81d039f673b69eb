#include "compiler/files/npy.h"
#include "fuzz/fuzzer.h"

void read_fuzzed(std::span<const std::byte> bytes) { plumb::read_npy(bytes); }
