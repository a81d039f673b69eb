#include "compiler/passes/use_counts.h"

namespace plumb::passes {

void UseCounts::acquire(ValueId value, int count) {
  if (value == no_value || count == 0) return;
  value_uses_.resize(graph_.value_count());
  node_uses_.resize(graph_.node_count());
  value_uses_[value] += count;
  const NodeId producer = graph_.value(value).producer;
  if (producer == no_node) return;
  // Only the few nodes that were just added are not live yet, so the recursion is shallow.
  if (node_uses_[producer] == 0) {
    for (const ValueId input : graph_.node(producer).inputs) acquire(input);
  }
  node_uses_[producer] += count;
}

std::vector<NodeId> UseCounts::release(ValueId value, int count) {
  std::vector<NodeId> dead;
  const auto drop = [&](ValueId dropped, int uses) {
    if (dropped == no_value) return;
    value_uses_[dropped] -= uses;
    const NodeId producer = graph_.value(dropped).producer;
    if (producer == no_node) return;
    node_uses_[producer] -= uses;
    if (node_uses_[producer] == 0) dead.push_back(producer);
  };
  drop(value, count);
  for (size_t next = 0; next < dead.size();) {
    for (const ValueId input : graph_.node(dead[next++]).inputs) drop(input, 1);
  }
  return dead;
}

}  // namespace plumb::passes
