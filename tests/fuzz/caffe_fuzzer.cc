#include <algorithm>

#include "compiler/importers/caffe/caffe_importer.h"
#include "compiler/passes/optimize.h"
#include "fuzz/fuzzer.h"

/// The input is a prototxt, a null byte, and the weights.
void read_fuzzed(std::span<const std::byte> bytes) {
  const auto text = bytes.first(std::find(bytes.begin(), bytes.end(), std::byte{0}) - bytes.begin());
  const auto weights = bytes.subspan(std::min(text.size() + 1, bytes.size()));
  plumb::looks_like_prototxt(text);
  plumb::caffe::looks_like_weights(weights);
  const plumb::Imported imported = plumb::import_caffe(text, plumb::caffe::read_weights(weights));
  if (imported.network.graph) plumb::optimize(*imported.network.graph);
}
