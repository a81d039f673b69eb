#include "compiler/importers/onnx/onnx_importer.h"
#include "compiler/passes/optimize.h"
#include "fuzz/fuzzer.h"

void read_fuzzed(std::span<const std::byte> bytes) {
  plumb::looks_like_onnx(bytes);
  // No file lies inside /dev/null, so external data is never found.
  const plumb::Imported imported = plumb::import_onnx({bytes, nullptr}, "/dev/null");
  if (imported.network.graph) plumb::optimize(*imported.network.graph);
}
