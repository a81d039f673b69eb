#pragma once

#include <optional>

#include "runtime/backends/cpu/lowering.h"
#include "runtime/ops/elementwise.h"

namespace plumb::cpu {

/// Nothing if no vector kernel computes it.
std::optional<Activation> as_activation(const Unary& unary);
/// Of a float32 Unary node; nothing for any other, or for null.
std::optional<Activation> activation_of(const Lowering& plan, const Node* node);
double cycles_per_element(const Lowering& plan, const Activation& activation);

/// The operand of a Binary node that is not `value`.
inline ValueId other_operand(const Node& node, ValueId value) { return node.inputs[node.inputs[0] == value ? 1 : 0]; }
inline bool is_binary(const Node* node, BinaryKind kind) {
  return node != nullptr && node->op.as<Binary>() != nullptr && node->op.as<Binary>()->kind == kind;
}

/// What a kernel does to its sums before they leave the cache: an activation and a residual, in either order.
struct Epilogue {
  ValueId result = no_value;
  Activation activation;
  ValueId residual = no_value;  ///< It broadcasts to the result.
  bool residual_last = false;
};

/// Absorbs the nodes after `value` that make an epilogue.
Epilogue absorb_epilogue(Lowering& plan, ValueId value, bool with_residual = true);

/// The residual as rows of the result transposed by `order`, or none.
RowsRef residual_rows(Lowering& plan, const Epilogue& epilogue, const Ints& order);

}  // namespace plumb::cpu
