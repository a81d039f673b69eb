#include "compiler/passes/origins.h"

#include <algorithm>

#include "runtime/ops/elementwise.h"

namespace plumb::passes {
namespace {

/// Bounded, or merging a long chain would take quadratic time.
constexpr size_t most_source_nodes = 64;

void append(Origin& origin, Origin more) {
  if (origin.empty()) {
    origin = std::move(more);
    return;
  }
  for (SourceNode& node : more) {
    if (origin.size() >= most_source_nodes) return;
    if (std::find(origin.begin(), origin.end(), node) == origin.end()) origin.push_back(std::move(node));
  }
}

}  // namespace

const Origin& Origins::of(NodeId node) const {
  const auto found = inherited_.find(node);
  return found != inherited_.end() ? found->second : graph_.node(node).origin;
}

Origin Origins::take(NodeId node) {
  auto entry = inherited_.extract(node);
  if (entry) return std::move(entry.mapped());
  return graph_.node(node).origin;
}

void Origins::hand_over(std::vector<NodeId> replaced, NodeId first_added, NodeId main) {
  std::sort(replaced.begin(), replaced.end());
  // A layer that absorbs what comes before it still goes by its own name.
  if (const Op& op = graph_.node(main).op; op.as<Unary>() == nullptr && op.as<Binary>() == nullptr) {
    std::stable_partition(replaced.begin(), replaced.end(),
                          [&](NodeId node) { return graph_.node(node).op.name() == op.name(); });
  }
  Origin origin;
  for (const NodeId node : replaced) append(origin, take(node));
  for (NodeId node = first_added; node < graph_.node_count(); ++node) {
    if (node != main) inherited_[node] = origin;
  }
  inherited_[main] = std::move(origin);
}

}  // namespace plumb::passes
