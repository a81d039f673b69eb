#include "compiler/importers/tflite/tflite_importer.h"
#include "compiler/passes/optimize.h"
#include "fuzz/fuzzer.h"

void read_fuzzed(std::span<const std::byte> bytes) {
  const plumb::Imported imported = plumb::import_tflite({bytes, nullptr});
  if (imported.network.graph) plumb::optimize(*imported.network.graph);
}
