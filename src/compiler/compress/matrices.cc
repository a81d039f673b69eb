#include "compiler/compress/matrices.h"

#include <algorithm>
#include <optional>

#include "compiler/passes/subgraphs.h"
#include "runtime/core/convert.h"
#include "runtime/graph/copy.h"
#include "runtime/graph/decoder.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/strided.h"

namespace plumb::compress {
namespace {

constexpr int64_t fewest_weights = 1 << 12;

/// Which input of the node is such a matrix.
std::optional<size_t> matrix_input(const Graph& graph, const Node& node) {
  const auto* gather = node.op.as<Gather>();
  if (gather != nullptr ? gather->axis != 0 && gather->axis != -2 : node.op.as<MatMul>() == nullptr)
    return std::nullopt;
  const size_t input = gather != nullptr ? 0 : 1;
  const Constant* constant = graph.constant(node.inputs[input]);
  if (constant == nullptr || constant->type().rank() != 2 || constant->type().dtype > DType::BFloat16 ||
      element_count(*constant->type().shape) < fewest_weights) {
    return std::nullopt;
  }
  const WeightFormat* format = constant->format();
  return format == nullptr || (format->block == 0 && format->is_transposed == (gather != nullptr))
             ? std::optional(input)
             : std::nullopt;
}

class Finder final : public FieldVisitor {
 public:
  void search(const Graph& searched) {
    for (const Node& node : searched.nodes()) {
      node.op.visit(*this);
      const std::optional<size_t> input = matrix_input(searched, node);
      if (!input) continue;
      const ConstantPtr& constant = searched.value(node.inputs[*input]).constant;
      const Matrix found{constant, *input == 0, *input == 0, node.origin.empty() ? "" : node.origin.front().name};
      const auto [known, is_new] = positions_.emplace(key_of(*constant), matrices.size());
      if (is_new) matrices.push_back(found);
      Matrix& matrix = matrices[known->second];
      matrix.is_table = matrix.is_table || found.is_table;
      // The same bytes are the same matrix only if they are read alike.
      const bool is_alike =
          constant->packing() == Packing::Plain
              ? matrix.constant->type() == constant->type() && matrix.is_transposed == found.is_transposed
              : matrix.depth() == found.depth() && matrix.outputs() == found.outputs();
      if (!is_alike) ambiguous.push_back(known->first);
    }
  }

  std::vector<Matrix> matrices;
  std::vector<Key> ambiguous;

 private:
  void graph(std::string_view /*name*/, GraphPtr& value) override { search(*value); }

  std::map<Key, size_t> positions_;
};

ValueId add_replaced(Builder& builder, const Node& node, ValueIds inputs, size_t position, const ConstantPtr& weights) {
  for (size_t i = 0; position == 1 && i < inputs.size(); ++i) {
    if (i != position && inputs[i] != no_value) inputs[i] = builder.cast(inputs[i], DType::Float32);
  }
  inputs[position] = builder.graph().add_constant(position == 0 ? transposed_weights(*weights) : weights);
  const bool rounds = position == 1 && weights->format()->block > 0 && weights->type().dim(0) % BlockMatMul::block == 0;
  return builder.graph().add_node(rounds ? Op(BlockMatMul{}) : node.op, std::move(inputs), node.origin).front();
}

Graph with_weights(const Graph& graph, const Replacements& replacements) {
  Graph result;
  ValueMap map(graph, result);
  Builder builder(result);
  for (const ValueId input : graph.inputs()) map.copy_as_input(input);
  for (Node node : graph.nodes()) {
    const std::optional<size_t> input = matrix_input(graph, node);
    const auto found = input ? replacements.find(key_of(*graph.constant(node.inputs[*input]))) : replacements.end();
    if (!input || found == replacements.end()) {
      node.op = passes::with_subgraphs_rewritten(node.op,
                                                 [&](const Graph& inner) { return with_weights(inner, replacements); });
      map.copy_node(node);
      continue;
    }
    builder.set_origin(node.origin);
    node.inputs[*input] = no_value;
    const ValueId replaced = add_replaced(builder, node, map.get(node.inputs), *input, found->second);
    map.set(node.outputs[0], builder.cast(replaced, graph.type(node.outputs[0]).dtype));
  }
  map.copy_outputs();
  return result;
}

}  // namespace

Tensor Matrix::floats() const {
  const Tensor own = convert(constant->tensor(), DType::Float32);
  return is_transposed ? permuted(own, {1, 0}) : own;
}

std::vector<Matrix> find_matrices(const Graph& graph) {
  Finder finder;
  finder.search(graph);
  std::erase_if(finder.matrices, [&](const Matrix& matrix) {
    return std::ranges::count(finder.ambiguous, key_of(*matrix.constant)) > 0;
  });
  return std::move(finder.matrices);
}

Network with_weights(Network network, const Replacements& replacements) {
  const auto replace = [&](GraphPtr& graph) {
    if (graph) graph = std::make_shared<Graph>(with_weights(*graph, replacements));
  };
  replace(network.graph);
  if (!network.decoder) return network;
  Decoder decoder = *network.decoder;
  replace(decoder.step);
  replace(decoder.listen);
  network.decoder = std::make_shared<Decoder>(std::move(decoder));
  return network;
}

}  // namespace plumb::compress
