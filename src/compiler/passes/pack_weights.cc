#include <map>
#include <optional>

#include "compiler/passes/optimize.h"
#include "compiler/passes/subgraphs.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/recurrent.h"

namespace plumb {
namespace {

/// The form in which a node would like to read one of its inputs.
Packing wanted_packing(const Graph& graph, const Node& node, size_t input) {
  if (const auto* conv = node.op.as<Conv>()) {
    return input == 1 && conv->groups == 1 ? Packing::FilterPanels : Packing::Plain;
  }
  const bool matrix = node.op.as<Recurrent>() != nullptr ? input == Recurrent::W || input == Recurrent::R
                                                         : node.op.as<MatMul>() != nullptr && input == 1;
  return matrix && graph.type(node.inputs[input]).rank() == 2 ? Packing::MatrixPanels : Packing::Plain;
}

/// For each value, the packing that all its readers agree on.
std::vector<std::optional<Packing>> agreed_packings(const Graph& graph) {
  std::vector<std::optional<Packing>> agreed(graph.value_count());
  for (const Node& node : graph.nodes()) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (graph.constant(node.inputs[i]) == nullptr) continue;
      const Packing wanted = wanted_packing(graph, node, i);
      std::optional<Packing>& packing = agreed[node.inputs[i]];
      packing = packing.value_or(wanted) == wanted ? wanted : Packing::Plain;
    }
  }
  for (const ValueId output : graph.outputs()) agreed[output] = Packing::Plain;
  return agreed;
}

bool gains_from(const Constant& constant, Packing packing) {
  constexpr int64_t small_elements = 1 << 14;
  const Tensor* plain = constant.plain();
  if (packing == Packing::Plain || plain == nullptr || plain->dtype() != DType::Float32 || plain->size() == 0) {
    return false;
  }
  const int64_t packed_size = element_count(packed_shape(packing, plain->dtype(), plain->shape()));
  return plain->size() <= small_elements || packed_size <= 2 * plain->size();
}

class Packer {
 public:
  Graph run(const Graph& graph) {
    const std::vector<std::optional<Packing>> agreed = agreed_packings(graph);
    const auto replacement = [&](ValueId id) {
      const Packing packing = agreed[id].value_or(Packing::Plain);
      const Constant* constant = graph.constant(id);
      return constant != nullptr && gains_from(*constant, packing) ? packed(*constant, packing) : nullptr;
    };
    return passes::with_constants_replaced(graph, replacement, [&](const Graph& subgraph) { return run(subgraph); });
  }

 private:
  /// Subgraphs that share a constant share its panels too.
  ConstantPtr packed(const Constant& constant, Packing packing) {
    ConstantPtr& known = packed_[{&constant, packing}];
    const Tensor& plain = constant.storage();
    if (!known) known = std::make_shared<Constant>(plain.shape(), packing, pack(packing, plain));
    return known;
  }

  std::map<std::pair<const Constant*, Packing>, ConstantPtr> packed_;
};

}  // namespace

Graph pack_weights(const Graph& graph) { return Packer().run(graph); }

}  // namespace plumb
