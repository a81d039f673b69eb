#include "support/networks.h"

#include "runtime/ops/elementwise.h"
#include "runtime/ops/matmul.h"

namespace plumb::test {
namespace {

std::vector<TensorInfo> declare(const Graph& graph, const ValueIds& values, const std::string& prefix) {
  std::vector<TensorInfo> infos;
  for (const ValueId value : values) {
    const Type& type = graph.type(value);
    TensorInfo info{prefix + std::to_string(infos.size()), type.dtype};
    if (type.shape) {
      info.shape.emplace();
      for (const int64_t extent : *type.shape) info.shape->push_back({extent, extent < 0 ? "n" : ""});
    }
    infos.push_back(std::move(info));
  }
  return infos;
}

}  // namespace

Network network_around(Graph graph, std::string name) {
  Signature signature{declare(graph, graph.inputs(), "x"), declare(graph, graph.outputs(), "y")};
  return {std::move(name), std::move(signature), std::make_shared<Graph>(std::move(graph))};
}

Network dense_network(const Tensor& weights, std::string name) {
  Graph graph;
  const ValueId x = graph.add_input({DType::Float32, Shape{unknown_dim, weights.dim(0)}});
  const ValueId panels = graph.add_constant(
      std::make_shared<Constant>(weights.shape(), Packing::MatrixPanels, pack(Packing::MatrixPanels, weights)));
  const ValueIds product = graph.add_node(MatMul{}, {x, panels}, {{"dense", "Gemm"}});
  graph.add_output(graph.add_node(Unary{UnaryKind::Relu}, product, {{"relu", "Relu"}}).front());
  return network_around(std::move(graph), std::move(name));
}

}  // namespace plumb::test
