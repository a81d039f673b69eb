#include "compiler/passes/rules/rules.h"
#include "runtime/ops/indexing.h"

namespace plumb::passes {
namespace {

/// x[i] for a constant i becomes a Slice and a Squeeze. Shapes keep their Gathers, which plans fold.
Replacement gather_one_as_slice(Rewriter& graph, NodeOf<Gather> gather) {
  const ValueId x = gather.input(0);
  if (!is_float(graph.dtype(x)) || graph.rank(x) < 2 || graph.rank(gather.input(1)) != 0) return {};
  const std::optional<Ints> indices = constant_ints(graph.graph(), gather.input(1));
  const int64_t extent = graph.type(x).dim(gather->axis);
  if (!indices || extent == unknown_dim || indices->front() < -extent || indices->front() >= extent) return {};
  const int64_t index = indices->front() < 0 ? indices->front() + extent : indices->front();
  return graph.squeeze(graph.slice(x, gather->axis, index, index + 1), {gather->axis});
}

}  // namespace

Rules view_rules() { return {on<Gather, gather_one_as_slice>}; }

}  // namespace plumb::passes
