#include "compiler/importers/torch/torch_importer.h"
#include "compiler/passes/optimize.h"
#include "fuzz/fuzzer.h"
#include "runtime/core/check.h"

namespace {

plumb::Tensor made_up_weight(const std::string& /*path*/, const plumb::torch::TensorMeta& meta) {
  const plumb::DType dtype = meta.type().dtype;
  plumb::require(plumb::checked_byte_size(dtype, meta.example_sizes) < 1 << 20, "the weight is too large to make up");
  return plumb::Tensor::zeros(dtype, meta.example_sizes);
}

}  // namespace

/// The input is an archive, or just its program: a mutation inside an archive seldom passes the checksum.
void read_fuzzed(std::span<const std::byte> bytes) {
  const plumb::Imported imported =
      plumb::looks_like_pt2(bytes)
          ? plumb::import_pt2(bytes)
          : plumb::torch::import_program(plumb::torch::parse_program(bytes), made_up_weight, {});
  if (imported.network.graph) plumb::optimize(*imported.network.graph);
}
