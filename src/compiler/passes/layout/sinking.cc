#include "compiler/passes/layout/sinking.h"

#include <algorithm>

#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/quantized.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/resize.h"

namespace plumb::passes {
namespace {

int64_t moved_axis(int64_t axis, const Ints& pending) { return pending[normalize_axis(axis, std::ssize(pending))]; }

Ints moved_axes(Ints axes, const Ints& pending) {
  for (int64_t& axis : axes) axis = moved_axis(axis, pending);
  return axes;
}

Ints sorted(Ints axes) {
  std::sort(axes.begin(), axes.end());
  return axes;
}

/// What is owed once the `removed` axes of the new value are gone.
Ints without_axes(Ints pending, const Ints& removed) {
  std::erase_if(pending, [&](int64_t axis) { return std::count(removed.begin(), removed.end(), axis) > 0; });
  for (int64_t& axis : pending) {
    axis -= std::count_if(removed.begin(), removed.end(), [&](int64_t gone) { return gone < axis; });
  }
  return pending;
}

template <class T>
Restated with_moved_axis(T op, const Ints& pending, bool keeps_axis = true) {
  op.axis = moved_axis(op.axis, pending);
  return {op, 0, {}, keeps_axis ? pending : without_axes(pending, {op.axis})};
}

/// For a node whose input `position` lists axes, by default the first `default_count`.
std::optional<Restated> with_moved_list(const Graph& graph, const Node& node, size_t position, int64_t default_count,
                                        const Ints& pending) {
  std::optional<Ints> axes = constant_ints(graph, node.input(position));
  if (node.input(position) == no_value && default_count >= 0) {
    axes = identity_permutation(static_cast<int>(default_count));
  }
  if (!axes || axes->empty() || axes->size() > pending.size()) return std::nullopt;
  return Restated{node.op, position, moved_axes(*axes, pending), pending};
}

std::optional<Restated> restate_reduction(const Graph& graph, const Node& node, bool keep_dims, int64_t default_count,
                                          const Ints& pending) {
  std::optional<Restated> restated = with_moved_list(graph, node, 1, default_count, pending);
  if (!restated) return std::nullopt;
  restated->axes = sorted(restated->axes);
  if (!keep_dims) restated->pending = without_axes(pending, restated->axes);
  return restated;
}

template <class T>
std::optional<Restated> restate_quantization(const Graph& graph, const Node& node, const T& op, const Ints& pending) {
  const Type& scale = graph.type(node.input(1));
  if (op.block_size != 0 || !scale.is_static()) return std::nullopt;
  // With one scale the axis means nothing, and need not exist.
  return element_count(*scale.shape) == 1 ? Restated{op, 0, {}, pending} : with_moved_axis(op, pending);
}

}  // namespace

bool joins_inputs(const Op& op) {
  return op.as<Binary>() != nullptr || op.as<Where>() != nullptr || op.as<Concat>() != nullptr ||
         op.as<Norm>() != nullptr || op.as<QuantizedBinary>() != nullptr;
}

std::optional<Restated> restate(const Graph& graph, const Node& node, const Ints& pending) {
  const Op& op = node.op;
  const int64_t rank = std::ssize(pending);
  if (op.as<Unary>() != nullptr || op.as<Cast>() != nullptr || op.as<Binary>() != nullptr ||
      op.as<Where>() != nullptr || op.as<QuantizedBinary>() != nullptr || op.as<Lookup>() != nullptr) {
    return Restated{op, 0, {}, pending};
  }
  if (const auto* concat = op.as<Concat>()) return with_moved_axis(*concat, pending);
  if (const auto* split = op.as<Split>()) return with_moved_axis(*split, pending);
  if (const auto* softmax = op.as<Softmax>()) return with_moved_axis(*softmax, pending);
  if (const auto* quantize = op.as<Quantize>()) return restate_quantization(graph, node, *quantize, pending);
  if (const auto* dequantize = op.as<Dequantize>()) return restate_quantization(graph, node, *dequantize, pending);
  if (op.as<Pad>() != nullptr) return with_moved_list(graph, node, 3, rank, pending);
  if (op.as<Slice>() != nullptr) {
    const Type& starts = graph.type(node.input(1));
    return with_moved_list(graph, node, 3, starts.shape ? element_count(*starts.shape) : unknown_dim, pending);
  }
  if (const auto* reduce = op.as<Reduce>()) return restate_reduction(graph, node, reduce->keep_dims, rank, pending);
  if (const auto* mean = op.as<QuantizedMean>()) return restate_reduction(graph, node, mean->keep_dims, rank, pending);
  if (op.as<Squeeze>() != nullptr) return restate_reduction(graph, node, false, unknown_dim, pending);
  if (const auto* search = op.as<ArgReduce>()) return with_moved_axis(*search, pending, search->keep_dims);
  if (const auto* gather = op.as<Gather>()) {
    const int index_rank = graph.type(node.input(1)).rank();
    if (index_rank == 0 || index_rank == 1) return with_moved_axis(*gather, pending, index_rank == 1);
  }
  if (const auto* norm = op.as<Norm>()) {
    return Restated{Norm{sorted(moved_axes(norm->axes, pending)), norm->epsilon, norm->center}, 0, {}, pending};
  }
  if (const auto* resize = op.as<Resize>()) {
    Resize moved = *resize;
    moved.axes = resize->axes.empty() ? pending : moved_axes(resize->axes, pending);
    return Restated{moved, 0, {}, pending};
  }
  return std::nullopt;
}

}  // namespace plumb::passes
