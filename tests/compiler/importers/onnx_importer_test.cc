#include <gtest/gtest.h>

#include "onnx_writer.h"
#include "runtime/core/convert.h"
#include "runtime/ops/elementwise.h"
#include "support/tensors.h"

// The forms that passes and backends rely on. tests/compiler/importers/onnx checks the numbers.
namespace plumb {
namespace {

using Names = std::vector<std::string>;

Names operators_of(const OnnxWriter& writer) {
  const GraphPtr graph = writer.imported().network.graph;
  Names names;
  for (const Node& node : graph->nodes()) names.emplace_back(node.op.name());
  return names;
}

std::span<const std::byte> bytes_of(const std::string& text) { return std::as_bytes(std::span(text)); }

TEST(OnnxForms, BatchNormalizationIsOneMulAndOneAddPerChannel) {
  OnnxWriter writer;
  writer.input("x", {-1, 3, -1, -1}).initializer("p", {3}).node("BatchNormalization", {"x", "p", "p", "p", "p"}, "y");
  const Graph graph = *writer.imported().network.graph;
  ASSERT_EQ(graph.node_count(), 2);
  EXPECT_EQ(graph.node(0).op.as<Binary>()->kind, BinaryKind::Mul);
  EXPECT_EQ(graph.node(1).op.as<Binary>()->kind, BinaryKind::Add);
  for (const Node& node : graph.nodes()) EXPECT_EQ(graph.constant(node.inputs[1])->type().shape, (Shape{3, 1, 1}));
}

TEST(OnnxForms, GemmIsOneMatMulWithATransposedWeightAndABias) {
  OnnxWriter writer;
  writer.input("x", {-1, 3}).initializer("w", {2, 3}).initializer("b", {1, 2});
  const GraphPtr graph = writer.node("Gemm", {"x", "w", "b"}, "y", {{"transB", 1}}).imported().network.graph;
  ASSERT_EQ(graph->node_count(), 1);
  EXPECT_EQ(to_ints(graph->constant(graph->node(0).inputs[1])->tensor()), (Ints{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(graph->type(graph->node(0).inputs[2]).shape, Shape{2});
}

TEST(OnnxForms, OperatorsWithKernelsOfTheirOwnStayWhole) {
  const auto lowered = [](const std::string& op, const Names& inputs) {
    return operators_of(
        OnnxWriter().input("x", {-1, 4, -1, 4}).initializer("p", {4}).initializer("one", {}).node(op, inputs, "y"));
  };
  EXPECT_EQ(lowered("Gelu", {"x"}), Names{"Unary"});
  EXPECT_EQ(lowered("HardSwish", {"x"}), Names{"Unary"});
  EXPECT_EQ(lowered("Clip", {"x", "", "one"}), Names{"Unary"});
  EXPECT_EQ(lowered("GlobalAveragePool", {"x"}), Names{"Reduce"});
  EXPECT_EQ(lowered("LayerNormalization", {"x", "p", "p"}), Names{"Norm"});
  EXPECT_EQ(lowered("RMSNormalization", {"x", "p"}), Names{"Norm"});
  EXPECT_EQ(lowered("InstanceNormalization", {"x", "p", "p"}), Names{"Norm"});
  EXPECT_EQ(lowered("Attention", {"x", "x", "x"}), Names{"Attention"});
}

TEST(OnnxForms, ARecurrentLayerHasConstantWeights) {
  OnnxWriter writer;
  writer.input("x", {-1, -1, 3}).initializer("w", {1, 8, 3}).initializer("r", {1, 8, 2});
  const GraphPtr graph = writer.node("LSTM", {"x", "w", "r"}, "y").imported().network.graph;
  EXPECT_EQ(graph->node(0).op.name(), "Recurrent");
  EXPECT_EQ(graph->constant(graph->node(0).inputs[1])->type().shape, (Shape{3, 8}));
}

TEST(OnnxImporter, KeepsSourceNames) {
  const Imported imported =
      OnnxWriter().input("x", {2}).node("Softsign", {"x"}, "soft").node("Identity", {"soft"}, "y").imported();
  const Graph& graph = *imported.network.graph;
  EXPECT_EQ(graph.value(graph.inputs()[0]).sources, (std::vector<SourceTensor>{{"x"}}));
  EXPECT_EQ(graph.value(graph.outputs()[0]).sources, (std::vector<SourceTensor>{{"soft"}, {"y"}}));
  for (const Node& node : graph.nodes()) EXPECT_EQ(node.origin, (Origin{{"soft", "Softsign"}}));
  EXPECT_EQ(imported.operator_counts, (std::map<std::string, int64_t>{{"Identity", 1}, {"Softsign", 1}}));
}

TEST(OnnxImporter, GivenShapesChangeTheGraphButNotTheSignature) {
  const Network network = OnnxWriter().input("x", {-1, 3}).node("Relu", {"x"}, "y").imported({{{"x", {5, 3}}}}).network;
  EXPECT_EQ(network.graph->type(network.graph->outputs()[0]).shape, (Shape{5, 3}));
  EXPECT_EQ(network.signature.inputs[0].shape, (std::vector<Dimension>{{-1, ""}, {3, ""}}));
}

TEST(OnnxImporter, OverridableInputsFollowTheOthers) {
  OnnxWriter writer;
  writer.input("w", {3, 3}).input("shift", {3}).input("x", {1, 3}).initializer("w", {3, 3}).initializer("shift", {3});
  const Network network = writer.node("MatMul", {"x", "w"}, "p").node("Add", {"p", "shift"}, "y").imported().network;
  ASSERT_EQ(network.graph->inputs().size(), 2U);
  EXPECT_EQ(network.graph->value(network.graph->inputs()[1]).sources.at(0).name, "shift");
  EXPECT_EQ(network.signature.overridable.at(0).name, "shift");
  EXPECT_EQ(to_ints(network.defaults.at(0)->tensor()), (Ints{1, 2, 3}));
  EXPECT_EQ(network.fixed_initializers.at(0).name, "w");
}

TEST(OnnxImporter, RecognisesAModelHoweverEarlyItIsCut) {
  const std::string model = OnnxWriter().input("x", {2}).node("Relu", {"x"}, "y").bytes();
  for (size_t size = 2; size <= model.size(); ++size) EXPECT_TRUE(looks_like_onnx(bytes_of(model).first(size))) << size;
  for (const std::string& other : Names{"", "<html>", "name: \"net\"", onnx_tensor("t", {1}, {1})}) {
    EXPECT_FALSE(looks_like_onnx(bytes_of(other))) << other;
  }
}

TEST(OnnxImporter, ReadsATensorFile) {
  const std::string file = onnx_tensor("scores", {2, 1}, {3, -4});
  std::string name;
  const Tensor tensor = read_onnx_tensor(bytes_of(file), &name);
  EXPECT_EQ(name, "scores");
  EXPECT_EQ(tensor.shape(), (Shape{2, 1}));
  EXPECT_EQ(to_ints(tensor), (Ints{3, -4}));
  EXPECT_TRUE(test::fails_with([&] { read_onnx_tensor(bytes_of(file).first(file.size() / 2)); }, "truncated"));
  EXPECT_TRUE(test::fails_with([] { read_onnx_tensor(bytes_of(onnx_tensor("short", {3}, {1}))); }, "takes 12 bytes"));
}

}  // namespace
}  // namespace plumb
