#include <algorithm>

#include "compiler/passes/integer/quantized_values.h"
#include "runtime/core/convert.h"

namespace plumb::passes {
namespace {

/// Evaluates an elementwise formula for every value of the one quantised tensor that it depends on.
class Tabulator {
 public:
  explicit Tabulator(const Rewriter& graph) : graph_(graph) {}

  /// 256 elements, or one for a constant.
  std::optional<Tensor> tabulate(ValueId value) {
    if (--budget_ < 0) return std::nullopt;
    if (const std::optional<Tensor> known = known_reals(graph_, value, 1)) {
      return known->size() == 1 ? std::optional(known->reshaped({})) : std::nullopt;
    }
    const NodeOf<Op> node = graph_.producer<Op>(value);
    const bool is_lookup = node && node->as<Lookup>() != nullptr && graph_.is_constant(node.input(1));
    if (!is_lookup && is_8_bit(graph_.dtype(value))) {
      if (root_ != no_value && root_ != value) return std::nullopt;
      root_ = value;
      return all_byte_values(graph_.dtype(value));
    }
    if (!is_lookup && !(node && (node->as<Unary>() != nullptr || node->as<Binary>() != nullptr)) &&
        !quantized_behind(graph_, value)) {
      return std::nullopt;
    }
    std::vector<Tensor> operands;
    for (const ValueId input : node.inputs()) {
      if (input == no_value) break;
      const bool is_table = is_lookup && !operands.empty();
      std::optional<Tensor> operand = is_table ? graph_.graph().constant(input)->tensor() : tabulate(input);
      if (!operand) return std::nullopt;
      operands.push_back(std::move(*operand));
    }
    return node->evaluate(operands)[0];
  }

  ValueId root() const { return root_; }

 private:
  const Rewriter& graph_;
  ValueId root_ = no_value;
  int budget_ = 96;
};

template <class T>
Replacement with_clamp(Rewriter& graph, ValueId quantized, int64_t low, int64_t high) {
  const NodeOf<T> node = graph.fusable<T>(quantized);
  if (!node) return std::nullopt;
  T clamped = *node;
  clamped.result.low = std::clamp<int64_t>(node->result.lowest(), low, high);
  clamped.result.high = std::clamp<int64_t>(node->result.highest(), low, high);
  return graph.add(clamped, node.inputs());
}

/// A table that only clamps needs no pass of its own.
Replacement as_clamp(Rewriter& graph, ValueId quantized, const Tensor& table, bool has_one_reader) {
  const Ints entries = to_ints(table);
  const int64_t low = entries.front();
  const int64_t high = entries.back();
  if (table.dtype() != graph.dtype(quantized) || low > high) return std::nullopt;
  for (int i = 0; i < 256; ++i) {
    if (entries[i] != std::clamp<int64_t>(quant_min(table.dtype()) + i, low, high)) return std::nullopt;
  }
  if (high - low == 255) return quantized;
  if (!has_one_reader) return std::nullopt;
  if (const Replacement conv = with_clamp<QuantizedConv>(graph, quantized, low, high)) return conv;
  if (const Replacement product = with_clamp<QuantizedMatMul>(graph, quantized, low, high)) return product;
  return with_clamp<QuantizedBinary>(graph, quantized, low, high);
}

}  // namespace

Replacement as_table(Rewriter& graph, ValueId real, const QuantizedResult& to) {
  Tabulator tabulator(graph);
  const std::optional<Tensor> reals = tabulator.tabulate(real);
  const ValueId root = tabulator.root();
  if (!reals || root == no_value) return std::nullopt;
  // A constant of one element may still raise the rank.
  if (graph.rank(root) != graph.rank(real) || (graph.rank(root) < 0 && !quantized_behind(graph, real)))
    return std::nullopt;
  const Tensor table = quantize_tensor(*reals, to);
  const bool has_one_reader = graph.fusable<Dequantize>(real) && graph.producer<Dequantize>(real).input(0) == root;
  if (const Replacement clamped = as_clamp(graph, root, table, has_one_reader)) return clamped;
  return graph.add(Lookup{}, {root, graph.constant(table)});
}

}  // namespace plumb::passes
