#include <algorithm>

#include "compiler/passes/rules/rules.h"
#include "runtime/core/convert.h"
#include "runtime/graph/weight_panels.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/requantize.h"
#include "runtime/ops/strided.h"

namespace plumb::passes {
namespace {

/// How a `WeightFormat` holds some codes and their zero points: `shift` above their values.
struct Coding {
  WeightElement element;
  int shift;
};

template <class T>
Coding coding_of(std::span<const T> codes, const Ints& zero_points) {
  T lowest = 0;
  T highest = 0;
  for (const T code : codes) {
    lowest = std::min(lowest, code);
    highest = std::max(highest, code);
  }
  const int shift = std::is_signed_v<T> ? 8 : 0;
  if (lowest + shift >= 0 && highest + shift <= 15 && std::ranges::max(zero_points) + shift <= INT8_MAX)
    return {WeightElement::Int4, shift};
  return {WeightElement::Int8, std::is_signed_v<T> ? 0 : INT8_MIN};
}

/// A matrix that is dequantised in blocks stays in them. The constant has the same elements.
Replacement keep_in_blocks(Rewriter& graph, NodeOf<Dequantize> node) {
  const Type type = graph.type(node.output());
  const auto is_known = [&](ValueId input) { return input == no_value || graph.is_constant(input); };
  if (node->block_size == 0 || type.rank() != 2 || type.dtype == DType::Float64 ||
      !is_8_bit(graph.dtype(node.input(0))) || graph.rank(node.input(1)) != 2 ||
      !std::ranges::all_of(node.inputs(), is_known) || element_count(*type.shape) == 0) {
    return {};
  }
  const int axis = normalize_axis(node->axis, 2);
  const int64_t depth = type.dim(axis);
  const int64_t block = node->block_size >= depth ? round_up(depth, 16) : node->block_size;
  const auto by_output = [&](size_t i) {
    return permuted(graph.graph().constant(node.input(i))->tensor(), {1 - axis, axis});
  };
  const Tensor scales = convert(by_output(1), DType::Float32);
  if (block % 16 != 0 || block > INT32_MAX || scales.shape() != Shape{type.dim(1 - axis), ceil_div(depth, block)})
    return {};

  const Tensor codes = by_output(0);
  const Ints zero_points = node.input(2) != no_value ? to_ints(by_output(2)) : Ints(scales.size());
  const auto [element, shift] = codes.dtype() == DType::Int8 ? coding_of(codes.values<int8_t>(), zero_points)
                                                             : coding_of(codes.values<uint8_t>(), zero_points);
  WeightPanels panels = WeightPanels::of(
      {element, narrowest_floats(scales.values<float>()), false, axis == 1, static_cast<int32_t>(block)}, type);
  std::vector<int8_t> shifted_zero_points;
  for (const int64_t zero_point : zero_points) {
    shifted_zero_points.push_back(static_cast<int8_t>(zero_point + shift));
    if (zero_point + shift != panels.usual_zero_point()) panels.format.has_zero_points = true;
  }
  Tensor storage = Tensor::zeros(DType::UInt8, panels.storage_shape());
  std::vector<int8_t> row(depth);
  for (int64_t output = 0; output < panels.outputs; ++output) {
    const std::byte* from = codes.bytes() + output * depth;
    for (int64_t k = 0; k < depth; ++k) row[k] = static_cast<int8_t>(std::to_integer<int>(from[k]) + shift);
    const int64_t first = output * panels.blocks();
    panels.write(storage.bytes(), output, row.data(), &scales.values<float>()[first], &shifted_zero_points[first]);
  }
  return graph.graph().add_constant(std::make_shared<Constant>(type, panels.format, std::move(storage)));
}

}  // namespace

Rules block_rules() { return {on<Dequantize, keep_in_blocks>}; }

}  // namespace plumb::passes
