#include "compiler/passes/optimize.h"

#include "compiler/passes/rules/rules.h"

namespace plumb {
namespace {

using passes::Rules;

Rules joined(std::initializer_list<Rules> families) {
  Rules all;
  for (const Rules& family : families) all.insert(all.end(), family.begin(), family.end());
  return all;
}

Rules pattern_rules() {
  using namespace passes;
  return joined({identity_rules(), shape_rules(), activation_rules(), norm_rules(), attention_rules(), window_rules(),
                 arithmetic_rules()});
}

Rules all_rules() { return joined({pattern_rules(), passes::weight_rules()}); }

}  // namespace

Graph simplify(const Graph& graph) {
  const Rules first = joined({passes::block_rules(), passes::integer_rules(), pattern_rules()});
  // Weights come second, so that they swallow no constant of a pattern, and are copied once for a whole chain.
  return passes::rewrite(passes::rewrite(graph, first, passes::Folding::KeepsQuantized),
                         joined({passes::leftover_integer_rules(), all_rules()}));
}

Graph optimize(const Graph& graph) {
  Graph result = to_channels_last(simplify(graph));
  // Nodes that Transposes kept apart are now neighbours.
  result = passes::rewrite(result, joined({all_rules(), passes::view_rules()}));
  return pack_weights(share_weights(result));
}

}  // namespace plumb
