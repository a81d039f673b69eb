#include <algorithm>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/steps/product.h"
#include "runtime/backends/cpu/steps/weights.h"
#include "runtime/core/convert.h"
#include "runtime/core/format.h"
#include "runtime/ops/numeric.h"

// A transform is linear, so the frames of a spectrogram are one matrix product, which beats a scalar FFT by far.
namespace plumb::cpu {
namespace {

/// Row i of the matrix is the reference kernel's transform of the signal that is 1 in its element i.
Tensor transform_panels(const Op& op, int64_t extent, int64_t parts, const Tensor& length) {
  const int64_t depth = extent * parts;
  Tensor impulses = Tensor::zeros(DType::Float32, {depth, extent, parts});
  for (int64_t i = 0; i < depth; ++i) impulses.values<float>()[i * depth + i] = 1;
  const Tensor inputs[] = {impulses, length, Tensor::scalar<int64_t>(1)};
  const Tensor matrix = op.evaluate(inputs)[0];
  const int64_t columns = matrix.size() / depth;
  const std::span<const float> from = matrix.values<float>();
  Tensor panels = Tensor::zeros(DType::Float32, {panels_size(depth, columns)});
  const std::span<float> to = panels.values<float>();
  for (int64_t i = 0; i < depth; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      to[(j / panel_columns * depth + i) * panel_columns + j % panel_columns] = from[i * columns + j];
    }
  }
  return panels;
}

}  // namespace

bool lower_dft(Lowering& plan, const Node& node) {
  // Making the matrix takes a transform per row, so it is for many lines; and it should stay in the caches.
  constexpr int64_t fewest_lines = 32;
  constexpr int64_t longest_line = 1100;
  const auto* op = node.op.as<Dft>();
  if (!plan.is_float32(node.inputs[0])) return false;
  const Shape& shape = plan.shape(node.inputs[0]);
  const Shape& result = plan.shape(node.outputs[0]);
  const int rank = static_cast<int>(shape.size());
  const int axis = normalize_axis(to_ints(plan.elements(node.input(2))).front(), rank);
  const int64_t depth = shape[axis] * shape.back();
  const int64_t columns = result[axis] * result.back();
  const int64_t lines = element_count(result) / columns;
  if (lines < fewest_lines || depth == 0 || std::max(depth, columns) > longest_line) return false;

  Ints order = identity_permutation(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end() - 1);
  const Tensor length = plan.elements(node.input(1));
  const std::string key = format("dft {} {} {} {} {}", op->inverse, op->onesided, shape[axis], shape.back(),
                                 length ? to_ints(length).front() : 0);
  Product product = float_product(plan);
  product.in = plan.fitted(plan.view(node.inputs[0]).permuted(order), Fit::Dense).start;
  product.rows.stride = product.rows.depth = depth;
  product.panels =
      plan.derived(node.inputs[2], key, [&] { return transform_panels(node.op, shape[axis], shape.back(), length); });
  product.out = {plan.result(node.outputs[0], Fit::Dense, order).start, columns};
  product.extent = {lines, columns};
  plan.describe("dft");
  emit_product(plan, std::move(product));
  return true;
}

}  // namespace plumb::cpu
