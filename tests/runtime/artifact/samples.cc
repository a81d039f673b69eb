#include "runtime/artifact/samples.h"

#include <limits>

#include "runtime/graph/size_formula.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"
#include "support/networks.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

Graph branch_without_outputs() {
  Graph graph;
  graph.add_input({DType::Bool, Shape{}});
  graph.add_input({DType::Float32, Shape{2}});
  return graph;
}

Graph elaborate_graph() {
  Rng rng(1);
  Graph graph;
  const Tensor filter = random_tensor(rng, {5, 2, 3, 3});
  const ValueId panels = graph.add_constant(
      std::make_shared<Constant>(filter.shape(), Packing::FilterPanels, pack(Packing::FilterPanels, filter)));
  const ValueId image = graph.add_input({DType::Float32, Shape{unknown_dim, 4, 4, 2}});
  const ValueId condition = graph.add_input({DType::Bool, Shape{}});
  const ValueId anything = graph.add_input({DType::Int8, std::nullopt});
  const ValueId pair = graph.add_input({DType::Float32, Shape{2}});

  const Origin origin = {{"conv/1:0", "Conv"}, {"", "BatchNormalization"}};
  ValueId y = graph.add_node(Conv{Window::dense(2), 1, Layout::ChannelsLast}, {image, panels}, origin).front();
  graph.add_source(y, {"conv <b>\"out\"</b>", {0, 3, 1, 2}});
  y = graph.add_node(Unary{UnaryKind::Clip, -0.0, std::numeric_limits<double>::infinity()}, {y}).front();
  y = graph.add_node(Reshape{}, {y, graph.add_constant(Tensor::from<int64_t>({2}, {-1, 20}))}).front();
  const ValueId pads = graph.add_constant(Tensor::from<int64_t>({2}, {1, 3}));
  y = graph.add_node(Pad{}, {y, pads, no_value, graph.add_constant(Tensor::from<int64_t>({1}, {1}))}).front();
  graph.add_source(y, {std::string("nul\0\xFF\n", 6), {}});

  for (const ValueId half : graph.add_node(Split{.axis = 1, .count = 2}, {y})) graph.add_output(half);
  graph.add_output(graph.add_node(If{nested_ifs(1), nested_ifs(0)}, {condition, condition, pair}).front());
  graph.add_output(anything);
  graph.add_output(graph.add_constant(Tensor::scalar(true)));
  graph.add_output(graph.add_constant(Tensor::zeros(DType::Float16, {0, 3})));
  return graph;
}

}  // namespace

GraphPtr nested_ifs(int depth) {
  Graph graph = branch_without_outputs();
  if (depth == 0) {
    graph.add_output(graph.add_node(Unary{UnaryKind::Neg}, {1}).front());
  } else {
    Graph identity = branch_without_outputs();
    identity.add_output(1);
    graph.add_output(graph.add_node(If{nested_ifs(depth - 1), std::make_shared<Graph>(identity)}, {0, 0, 1}).front());
  }
  return std::make_shared<Graph>(std::move(graph));
}

Network elaborate_network() {
  Network network = network_around(elaborate_graph(), "mod\xC3\xA8le 1/../x");
  Signature& signature = network.signature;
  signature.inputs[0].name = "";
  const SizeFormula small_batch{{{SizeOperation::Extent, 2}, {SizeOperation::Number, 8}, {SizeOperation::LessEqual}}};
  signature.conditions = {{".shape[0] <= 8", std::make_shared<SizeFormula>(small_batch)}};
  signature.inputs[2].quantization = {{0.5F, 0.25F}, {-3, 7}, 0};
  signature.outputs[3].quantization = {{0.5F}, {0}, std::nullopt};
  signature.overridable = {signature.inputs.back()};
  signature.inputs.pop_back();
  network.defaults = {std::make_shared<Constant>(Tensor::from<float>({2}, {3, 4}))};
  network.fixed_initializers = {{"filter", "it is a convolution's weights"}};
  network.interface_changes = {"one change", "another"};
  network.provenance = {"model.onnx", "onnx", "xxh3-128:0", "0.1.0", {{"shape", "a=[1]"}, {"shape", "b=[2]"}}};
  return network;
}

}  // namespace plumb::test
