#pragma once

#include <span>

#include "runtime/backends/gpu/lowering.h"

// What the GPU backend does with each operator. A family of steps lists its rows beside its lowerings.
namespace plumb::gpu {

/// Why no kernel takes a node, or nothing if one does.
using Refusal = std::optional<std::string>;

/// A node that the backend is asked to take.
struct Offer {
  const Graph& graph;
  const Node& node;
  size_t largest_block;  ///< In bytes.

  const Type& input(size_t i) const { return graph.type(node.inputs[i]); }
  const Type& output() const { return graph.type(node.outputs[0]); }

  Refusal tensor_refusal(const Type& type, bool may_be_empty = false) const;
  /// For a sum of this many terms, in the type of the first input or, for quantised values, in int32.
  Refusal sum_refusal(int64_t terms) const;
};

inline Refusal unless(bool holds, std::string_view reason) { return holds ? Refusal() : std::string(reason); }

/// Some drivers end a thread's loops without a word after 65535 turns.
constexpr int64_t longest_sum = 60'000;

struct Row {
  std::string_view op;
  void (*lower)(Lowering& plan, const Node& node);
  Refusal (*refusal)(const Offer& offer) = nullptr;  ///< Null if it takes all tensors that fit the device.
};
using Rows = std::span<const Row>;

/// The row of a lowering that takes the operator's attributes.
template <class T, void (*Lower)(Lowering&, const Node&, const T&)>
constexpr Row row(Refusal (*refusal)(const Offer&) = nullptr) {
  return {T::name, [](Lowering& plan, const Node& node) { Lower(plan, node, *node.op.as<T>()); }, refusal};
}

Rows attention_rows();
Rows cache_rows();
Rows elementwise_rows();
Rows frame_rows();
Rows gather_rows();
Rows indexing_rows();
Rows grid_sample_rows();
Rows quantized_rows();
Rows line_rows();
Rows product_rows();
Rows recurrent_rows();
Rows resize_rows();
Rows suppression_rows();
Rows top_k_rows();
Rows window_rows();

Refusal refusal_of(const Offer& offer);
/// Makes a step of an accepted node, perhaps with later ones.
void lower_node(Lowering& plan, const Node& node);

}  // namespace plumb::gpu
