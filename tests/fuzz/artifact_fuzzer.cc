#include <vector>

#include "compiler/passes/optimize.h"
#include "fuzz/fuzzer.h"
#include "runtime/artifact/reader.h"
#include "support/reseal.h"

void read_fuzzed(std::span<const std::byte> bytes) {
  std::vector<std::byte> file(bytes.begin(), bytes.end());
  plumb::test::reseal(file);
  const plumb::ArtifactReader reader({file, nullptr});
  for (const std::string& name : reader.names()) plumb::optimize(*reader.network(name).graph);
}
