#include "compiler/passes/subgraphs.h"

#include "plumb/error.h"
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

}  // namespace plumb::passes
