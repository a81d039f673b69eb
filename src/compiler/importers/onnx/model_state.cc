#include "compiler/importers/onnx/model_state.h"

#include "runtime/core/check.h"
#include "runtime/core/limits.h"

namespace plumb::onnx {

void check_nesting(int depth) {
  if (depth > limits::nesting) {
    fail(ErrorCode::LimitExceeded, "functions and subgraphs are nested past the limit of {} levels", limits::nesting);
  }
}

ModelState::ModelState(const ModelProto& model, const SharedBytes& file, const std::string& path)
    : tensors(file.owner, path) {
  for (const FunctionProto& function : model.functions) {
    require(functions_.emplace(std::tuple(function.domain, function.name, function.overload), &function).second,
            "function '{}' is defined twice", function.name);
  }
  Expansions known;
  expand(model.graph, 0, known);
}

const FunctionProto* ModelState::function(const NodeProto& node) const {
  const auto found = functions_.find({node.domain, node.op, node.overload});
  return found == functions_.end() ? nullptr : found->second;
}

void ModelState::refuse(const NodeProto& node, std::string reason) {
  if (!refused_.insert(&node).second) return;
  unsupported.push_back({qualified_op(node), std::string(display_name(node)), std::move(reason)});
}

void ModelState::spend(size_t nodes) {
  // A subgraph is lowered more than once if its shapes turn out less certain than they seemed.
  constexpr size_t allowance = 2 * limits::nodes;
  spent_ += nodes;
  if (spent_ > allowance) {
    fail(ErrorCode::LimitExceeded, "the model expands past the limit of {} nodes", limits::nodes);
  }
}

ModelState::Expansion ModelState::expand(const GraphProto& graph, int depth, Expansions& known) const {
  check_nesting(depth);
  Expansion total{std::ssize(graph.nodes), 0};
  const auto include = [&](const Expansion& inner) {
    total = {total.nodes + inner.nodes, std::max(total.depth, inner.depth + 1)};
    check_nesting(depth + total.depth);
    if (total.nodes > limits::nodes) {
      fail(ErrorCode::LimitExceeded, "the model's functions expand past the limit of {} nodes", limits::nodes);
    }
  };
  for (const NodeProto& node : graph.nodes) {
    if (const FunctionProto* called = function(node)) include(expand(*called, depth + 1, known));
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) include(expand(*attribute.graph, depth + 1, known));
    }
  }
  return total;
}

ModelState::Expansion ModelState::expand(const FunctionProto& function, int depth, Expansions& known) const {
  const auto [entry, is_new] = known.emplace(&function, std::nullopt);
  std::optional<Expansion>& expansion = entry->second;
  if (is_new) expansion = expand(function.body, depth, known);
  if (!expansion) fail(ErrorCode::InvalidModel, "function '{}' is recursive: it calls itself", function.name);
  return *expansion;
}

}  // namespace plumb::onnx
