// Recurrent layers and control flow.

#include <array>

#include "compiler/exporters/onnx/graph_writer.h"
#include "runtime/core/convert.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/recurrent.h"

namespace plumb::onnx_export {
namespace {

Attributes activation_attributes(const std::vector<Unary>& activations) {
  std::vector<std::string> names;
  std::vector<double> alphas;
  std::vector<double> betas;
  for (const Unary& activation : activations) {
    switch (activation.kind) {
      case UnaryKind::Sigmoid: names.emplace_back("Sigmoid"); continue;
      case UnaryKind::Tanh: names.emplace_back("Tanh"); continue;
      case UnaryKind::Relu: names.emplace_back("Relu"); continue;
      case UnaryKind::Softplus: names.emplace_back("Softplus"); continue;
      case UnaryKind::LeakyRelu: names.emplace_back("LeakyRelu"); break;
      case UnaryKind::Elu: names.emplace_back("Elu"); break;
      case UnaryKind::HardSigmoid:
        names.emplace_back("HardSigmoid");
        betas.push_back(activation.beta);
        break;
      default: fail_as_inexpressible("this recurrent activation");
    }
    alphas.push_back(activation.alpha);
  }
  Attributes attributes = {{"activations", names}};
  if (!alphas.empty()) attributes.push_back({"activation_alpha", alphas});
  if (!betas.empty()) attributes.push_back({"activation_beta", betas});
  return attributes;
}

Attributes recurrent_attributes(const Recurrent& op, int64_t hidden) {
  std::vector<Unary> activations = {op.candidate_activation};
  if (op.cell != CellKind::Rnn) activations.insert(activations.begin(), op.gate_activation);
  if (op.cell == CellKind::Lstm) activations.push_back(op.output_activation);
  Attributes attributes = activation_attributes(activations);
  attributes.push_back({"hidden_size", hidden});
  attributes.push_back({"direction", op.reverse ? "reverse" : "forward"});
  if (op.clip > 0) attributes.push_back({"clip", op.clip});
  if (op.cell == CellKind::Gru) attributes.push_back({"linear_before_reset", flag(op.linear_before_reset)});
  if (op.cell == CellKind::Lstm) attributes.push_back({"input_forget", flag(op.couple_input_forget)});
  return attributes;
}

/// With ONNX's leading axis of directions, and a matrix transposed.
Id one_direction(GraphWriter& out, size_t i, bool is_matrix = false) {
  if (!out.has(i)) return left_out;
  Tensor value = out.known(i);
  if (!value)
    return out.add("Unsqueeze", {is_matrix ? out.transpose(out.input(i), {1, 0}) : out.input(i), out.ints({0})});
  if (is_matrix) value = Op(Transpose{}).evaluate(std::array{value})[0];
  Shape shape = value.shape();
  shape.insert(shape.begin(), 1);
  return out.constant(value.reshaped(shape));
}

Id joined_biases(GraphWriter& out, int64_t width) {
  constexpr std::array<size_t, 2> halves = {Recurrent::InputBias, Recurrent::RecurrentBias};
  const Tensor zeros = Tensor::zeros(out.type(0).dtype, {width});
  const auto known = [&](size_t i) { return out.has(i) ? out.known(i) : zeros; };
  if (const std::array parts = {known(halves[0]), known(halves[1])}; parts[0] && parts[1]) {
    return out.constant(Op(Concat{}).evaluate(parts)[0].reshaped({1, 2 * width}));
  }
  Ids parts;
  for (const size_t i : halves)
    parts.push_back(out.has(i) ? one_direction(out, i) : out.constant(zeros.reshaped({1, width})));
  return out.add("Concat", parts, {{"axis", int64_t{1}}});
}

Ids recurrent(GraphWriter& out, const Recurrent& op) {
  constexpr auto names = std::to_array({"RNN", "GRU", "LSTM"});
  const int64_t hidden = out.type(Recurrent::R).dim(0);
  if (hidden < 0) fail_as_inexpressible("a recurrent layer of unknown width");
  const Ids inputs = {out.input(Recurrent::X),
                      one_direction(out, Recurrent::W, true),
                      one_direction(out, Recurrent::R, true),
                      joined_biases(out, op.gates() * hidden),
                      out.input_as(Recurrent::Lengths, DType::Int32),
                      one_direction(out, Recurrent::InitialHidden),
                      one_direction(out, Recurrent::InitialCell),
                      one_direction(out, Recurrent::Peepholes)};
  Ids results = out.add_node(names.at(static_cast<size_t>(op.cell)), inputs, out.node().outputs.size(),
                             recurrent_attributes(op, hidden));
  for (size_t i = 0; i < results.size(); ++i) results[i] = out.add("Squeeze", {results[i], out.ints({i == 0 ? 1 : 0})});
  return results;
}

/// The first `own_inputs` of `graph` are the subgraph's inputs, and it finds the others in the enclosing graph.
std::shared_ptr<OnnxGraph> subgraph(GraphWriter& out, const Graph& graph, size_t own_inputs) {
  auto body = std::make_shared<OnnxGraph>();
  Ids inputs;
  for (size_t i = 0; i < own_inputs; ++i) {
    inputs.push_back(out.document().new_id());
    const Type& type = graph.type(graph.inputs()[i]);
    body->inputs.push_back({inputs.back(), {"", type.dtype}});
    if (type.rank() >= 0) body->inputs.back().info.shape.emplace(type.rank());
  }
  const size_t captured = graph.inputs().size() - own_inputs;
  for (size_t i = out.node().inputs.size() - captured; i < out.node().inputs.size(); ++i)
    inputs.push_back(out.input(i));
  GraphWriter writer(out.document(), *body, graph);
  const Ids results = writer.write(inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    body->outputs.push_back({writer.as_output(results[i]), {"", graph.type(graph.outputs()[i]).dtype}});
  }
  return body;
}

Ids loop(GraphWriter& out, const Loop& op) {
  Ids inputs = {out.single_input(0, DType::Int64), out.single_input(1, DType::Bool)};
  for (int64_t i = 0; i < op.carried; ++i) inputs.push_back(out.input(2 + i));
  const std::shared_ptr<OnnxGraph> body = subgraph(out, *op.body, 2 + op.carried);
  // If there is no iteration, only the declared shape of a slice gives that of the stack.
  for (size_t i = 1 + op.carried; i < body->outputs.size(); ++i) {
    const Type& slice = op.body->type(op.body->outputs()[i]);
    if (!slice.shape) continue;
    std::vector<Dimension>& declared = body->outputs[i].info.shape.emplace();
    for (const int64_t extent : *slice.shape) declared.push_back({extent});
  }
  return out.add_node("Loop", inputs, out.node().outputs.size(), {{"body", body}});
}

/// ONNX has no assertion. A Gather fails in its place if the condition is false, and has the message for a name.
Id assertion(GraphWriter& out, const Assert& op) {
  const Id row = out.cast(out.add("Not", {out.input(0)}), DType::Int64);
  const Id one = out.add("Gather", {out.constant(Tensor::from<int64_t>({1, 1}, {1})), row});
  out.name_last_node(op.message);
  const Id same = out.add("Expand", {out.input(1), one});
  if (out.type(1).rank() > 0) return same;
  return out.add("Reshape", {same, out.add("Shape", {out.input(1)})}, {{"allowzero", flag(true)}});
}

}  // namespace

std::optional<Ids> write_sequence(GraphWriter& out, const Op& op) {
  if (const auto* it = op.as<Assert>()) return Ids{assertion(out, *it)};
  if (const auto* it = op.as<Recurrent>()) return recurrent(out, *it);
  if (const auto* it = op.as<Loop>()) return loop(out, *it);
  const auto* choice = op.as<If>();
  if (choice == nullptr) return std::nullopt;
  const Attributes branches = {{"then_branch", subgraph(out, *choice->then_branch, 0)},
                               {"else_branch", subgraph(out, *choice->else_branch, 0)}};
  return out.add_node("If", {out.input(0)}, out.node().outputs.size(), branches);
}

}  // namespace plumb::onnx_export
