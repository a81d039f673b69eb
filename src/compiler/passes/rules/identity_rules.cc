#include <algorithm>

#include "compiler/passes/rules/match.h"
#include "compiler/passes/rules/rules.h"
#include "compiler/passes/static_reshape.h"
#include "runtime/core/convert.h"
#include "runtime/core/limits.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"

namespace plumb::passes {
namespace {

/// Whether `value` is a small constant with `number` in every place.
bool is_filled_with(const Rewriter& graph, ValueId value, double number) {
  constexpr int64_t most_elements = 1 << 14;
  const Constant* constant = graph.graph().constant(value);
  if (constant == nullptr || constant->storage().size() > most_elements) return false;
  const std::vector<double> elements = to_doubles(constant->tensor());
  return std::all_of(elements.begin(), elements.end(), [&](double element) { return element == number; });
}

/// x + 0, x - 0, x * 1, x / 1 and x ^ 1, unless the constant widens x.
Replacement drop_neutral_operand(Rewriter& graph, NodeOf<Binary> node) {
  const BinaryKind kind = node->kind;
  const bool additive = kind == BinaryKind::Add || kind == BinaryKind::Sub;
  if (!additive && kind != BinaryKind::Mul && kind != BinaryKind::Div && kind != BinaryKind::Pow) return {};
  const bool swapped = (kind == BinaryKind::Add || kind == BinaryKind::Mul) && graph.is_constant(node.input(0));
  const ValueId x = node.input(swapped ? 1 : 0);
  const ValueId other = node.input(swapped ? 0 : 1);
  if (!is_filled_with(graph, other, additive ? 0 : 1) || !broadcasts_into(graph.type(other), graph.type(x))) return {};
  return x;
}

Replacement drop_cast(Rewriter& graph, NodeOf<Cast> cast) {
  if (graph.dtype(cast.input(0)) != cast->to) return {};
  return cast.input(0);
}

/// The axes on which a Reshape is told to keep its input's extent.
std::vector<bool> copied_axes(const Rewriter& graph, NodeOf<Op> node, int rank) {
  std::vector<bool> copied(rank);
  const auto* reshape = node->as<Reshape>();
  if (reshape == nullptr || reshape->allow_zero) return copied;
  if (const std::optional<Ints> shape = constant_ints(graph.graph(), node.input(1))) {
    for (int axis = 0; axis < rank; ++axis) copied[axis] = (*shape)[axis] == 0;
  }
  return copied;
}

Replacement drop_reshape(Rewriter& graph, NodeOf<Op> node) {
  if (!only_reshapes(*node)) return {};
  const Type type = graph.type(node.input(0));
  if (!type.shape || type != graph.type(node.output())) return {};
  const std::vector<bool> copied = copied_axes(graph, node, type.rank());
  bool all_kept = true;
  for (int axis = 0; axis < type.rank(); ++axis) all_kept = all_kept && (type.dim(axis) >= 0 || copied[axis]);
  // One unknown extent is pinned by the number of elements.
  if (!all_kept && !is_reshape_target(*type.shape)) return {};
  return node.input(0);
}

/// reshape(reshape(x)) becomes one Reshape, if its target can be written without the shape in between.
Replacement merge_reshapes(Rewriter& graph, NodeOf<Op> outer) {
  if (!only_reshapes(*outer)) return {};
  const auto inner = graph.producer<Op>(outer.input(0));
  const Type type = graph.type(outer.output());
  if (!inner || !only_reshapes(*inner) || !type.shape || !is_reshape_target(*type.shape)) return {};
  return graph.reshape(inner.input(0), *type.shape);
}

/// Drops a Transpose that moves nothing, and merges two into one.
Replacement merge_transposes(Rewriter& graph, NodeOf<Transpose> outer) {
  const int rank = graph.rank(outer.input(0));
  if (rank < 0) return {};
  const Ints permutation = outer->resolve(rank);
  if (permutation == identity_permutation(rank)) return outer.input(0);
  const auto inner = graph.producer<Transpose>(outer.input(0));
  if (!inner || graph.rank(inner.input(0)) != rank) return {};
  return graph.transpose(inner.input(0), permute(inner->resolve(rank), permutation));
}

Replacement drop_slice(Rewriter& graph, NodeOf<Slice> slice) {
  const Type type = graph.type(slice.input(0));
  if (!type.shape || type != graph.type(slice.output())) return {};
  if (slice.input(4) != no_value && !is_filled_with(graph, slice.input(4), 1)) return {};
  if (type.is_static()) return slice.input(0);
  const std::optional<Ints> ends = constant_ints(graph.graph(), slice.input(2));
  const auto past_any_extent = [](int64_t end) { return end >= limits::memory_bytes; };
  if (!is_filled_with(graph, slice.input(1), 0) || !ends || !std::all_of(ends->begin(), ends->end(), past_any_extent)) {
    return {};
  }
  return slice.input(0);
}

Replacement drop_pad(Rewriter& graph, NodeOf<Pad> pad) {
  if (!is_filled_with(graph, pad.input(1), 0)) return {};
  return pad.input(0);
}

Replacement drop_tile(Rewriter& graph, NodeOf<Tile> tile) {
  if (!is_filled_with(graph, tile.input(1), 1)) return {};
  return tile.input(0);
}

Replacement drop_expand(Rewriter& graph, NodeOf<Expand> expand) {
  const Type type = graph.type(expand.input(0));
  const std::optional<Ints> shape = constant_ints(graph.graph(), expand.input(1));
  if (!shape || !broadcasts_into({type.dtype, *shape}, type)) return {};
  return expand.input(0);
}

/// The driver shows a rule only nodes with one output.
Replacement drop_split(Rewriter& /*graph*/, NodeOf<Split> split) { return split.input(0); }

/// Drops the empty parts of a Concat, and a Concat of one part.
Replacement drop_concat_parts(Rewriter& graph, NodeOf<Concat> concat) {
  ValueIds parts = concat.inputs();
  const size_t dropped =
      std::erase_if(parts, [&](ValueId part) { return graph.graph().type(part).dim(concat->axis) == 0; });
  if (parts.size() == 1) return parts.front();
  if (dropped == 0 || parts.empty()) return {};
  return graph.concat(parts, concat->axis);
}

}  // namespace

Rules identity_rules() {
  return {on<Binary, drop_neutral_operand>,
          on<Cast, drop_cast>,
          on<Op, drop_reshape>,
          on<Op, merge_reshapes>,
          on<Transpose, merge_transposes>,
          on<Slice, drop_slice>,
          on<Pad, drop_pad>,
          on<Tile, drop_tile>,
          on<Expand, drop_expand>,
          on<Split, drop_split>,
          on<Concat, drop_concat_parts>};
}

}  // namespace plumb::passes
