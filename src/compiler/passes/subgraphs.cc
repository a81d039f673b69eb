#include "compiler/passes/subgraphs.h"

#include "plumb/error.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/control_flow.h"

namespace plumb::passes {
namespace {

class SubgraphRewriter final : public FieldVisitor {
 public:
  explicit SubgraphRewriter(const std::function<Graph(const Graph&)>& pass) : pass_(pass) {}

 private:
  void graph(std::string_view /*name*/, GraphPtr& subgraph) override {
    try {
      subgraph = std::make_shared<Graph>(pass_(*subgraph));
    } catch (const Error& error) {
      if (error.code() == ErrorCode::Internal) throw;
    }
  }

  const std::function<Graph(const Graph&)>& pass_;
};

}  // namespace

bool has_subgraphs(const Op& op) { return op.as<If>() != nullptr || op.as<Loop>() != nullptr; }

Op with_subgraphs_rewritten(const Op& op, const std::function<Graph(const Graph&)>& pass) {
  if (!has_subgraphs(op)) return op;
  SubgraphRewriter rewriter(pass);
  return op.visit(rewriter);
}

Graph with_constants_replaced(const Graph& graph, const std::function<ConstantPtr(ValueId)>& replacement,
                              const std::function<Graph(const Graph&)>& pass) {
  Graph result;
  ValueMap map(graph, result);
  for (const ValueId input : graph.inputs()) map.copy_as_input(input);
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    if (const ConstantPtr constant = replacement(id)) map.set(id, result.add_constant(constant));
  }
  for (Node node : graph.nodes()) {
    node.op = with_subgraphs_rewritten(node.op, pass);
    map.copy_node(node);
  }
  map.copy_outputs();
  return result;
}

}  // namespace plumb::passes
