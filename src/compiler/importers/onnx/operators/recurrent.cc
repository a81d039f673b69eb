#include "runtime/ops/recurrent.h"

#include "compiler/importers/onnx/operator_table.h"
#include "compiler/importers/onnx/operators/quantized_lstm.h"
#include "runtime/core/text.h"

namespace plumb::onnx {
namespace {

/// Hands out the node's activations in order. Each takes its parameters from the front of the two lists.
class Activations {
 public:
  explicit Activations(OnnxNode& node)
      : names_(node.texts("activations")),
        alphas_(node.reals("activation_alpha")),
        betas_(node.reals("activation_beta")) {}

  Unary next(const Unary& fallback) {
    if (names_.empty()) return fallback;
    require(used_ < names_.size(), "it lists only {} activations", names_.size());
    const std::string_view spelled = names_[used_++];
    const std::string name = lowercase(spelled);
    if (name == "sigmoid") return {UnaryKind::Sigmoid};
    if (name == "tanh") return {UnaryKind::Tanh};
    if (name == "relu") return {UnaryKind::Relu};
    if (name == "softplus") return {UnaryKind::Softplus};
    if (name == "leakyrelu") return {UnaryKind::LeakyRelu, take(alphas_, 0.01F)};
    if (name == "elu") return {UnaryKind::Elu, take(alphas_, 1), 1};
    if (name == "hardsigmoid") return {UnaryKind::HardSigmoid, take(alphas_, 0.2F), take(betas_, 0.5F)};
    // Keras writes its linear activation like this.
    if (name == "affine" && take(alphas_, 1) == 1 && take(betas_, 0) == 0) return {UnaryKind::LeakyRelu, 1};
    fail(ErrorCode::Unsupported, "the activation '{}' is not supported", spelled);
  }

 private:
  static float take(std::vector<float>& values, float fallback) {
    if (values.empty()) return fallback;
    const float front = values.front();
    values.erase(values.begin());
    return front;
  }

  Names names_;
  std::vector<float> alphas_;
  std::vector<float> betas_;
  size_t used_ = 0;
};

/// One operator for each direction.
std::vector<Recurrent> read_directions(OnnxNode& node, CellKind cell) {
  enum class Direction { Forward, Reverse, Both };
  const auto direction = node.choice<Direction>(
      "direction",
      {{"forward", Direction::Forward}, {"reverse", Direction::Reverse}, {"bidirectional", Direction::Both}});
  Activations activations(node);
  std::vector<Recurrent> ops(direction == Direction::Both ? 2 : 1);
  for (Recurrent& op : ops) {
    op.cell = cell;
    op.reverse = direction != Direction::Forward && &op == &ops.back();
    if (cell != CellKind::Rnn) op.gate_activation = activations.next(op.gate_activation);
    op.candidate_activation = activations.next(op.candidate_activation);
    if (cell == CellKind::Lstm) op.output_activation = activations.next(op.output_activation);
    op.clip = node.real("clip", 0);
    op.linear_before_reset = cell == CellKind::Gru && node.flag("linear_before_reset");
    op.couple_input_forget = cell == CellKind::Lstm && node.flag("input_forget");
  }
  return ops;
}

/// The results of one direction, from the inputs of `Recurrent`.
using DirectionRunner = std::function<Exprs(const Recurrent& op, const Exprs& inputs, int64_t direction)>;

/// `w` is [directions, inputs, gates * hidden], and `r` is [directions, hidden, gates * hidden].
Exprs run_directions(OnnxNode& node, CellKind cell, Expr w, Expr r, const DirectionRunner& run) {
  if (node.opset() < 7) node.ignore("output_sequence");  // The outputs say it too.
  const std::vector<Recurrent> ops = read_directions(node, cell);
  require(w.dim(0) < 0 || w.dim(0) == std::ssize(ops), "it has {} directions, but weights for {}", ops.size(),
          w.dim(0));
  const int64_t hidden = node.integer("hidden_size", unknown_dim);
  require(hidden < 0 || r.dim(1) < 0 || hidden == r.dim(1), "hidden_size is {}, but the weights have {}", hidden,
          r.dim(1));
  const bool batch_first = node.flag("layout");
  const int64_t state_axis = batch_first ? 1 : 0;
  const Expr x = batch_first ? node.input(0).transpose({1, 0, 2}) : node.input(0);
  const Expr biases = node.weight(3);
  const Expr cells = cell == CellKind::Lstm ? node.optional(6) : Expr();
  const Expr peepholes = cell == CellKind::Lstm ? node.weight(7) : Expr();

  std::vector<Exprs> per_output(cell == CellKind::Lstm ? 3 : 2);
  for (int64_t d = 0; d < std::ssize(ops); ++d) {
    const auto own = [&](Expr all, int64_t axis) { return all ? all.at(axis, d) : all; };
    const Exprs bias = biases ? biases.at(0, d).split(0, 2) : Exprs(2);
    const Exprs inputs{x,
                       w.at(0, d),
                       r.at(0, d),
                       bias[0],
                       bias[1],
                       node.optional(4),
                       own(node.optional(5), state_axis),
                       own(cells, state_axis),
                       own(peepholes, 0)};
    const Exprs results = run(ops[d], inputs, d);
    for (size_t i = 0; i < per_output.size(); ++i) per_output[i].push_back(results[i]);
  }
  Exprs outputs(per_output.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.wants(i)) outputs[i] = stack(per_output[i], i == 0 ? 1 : state_axis);
  }
  if (batch_first && outputs[0]) outputs[0] = outputs[0].transpose({2, 0, 1, 3});
  return outputs;
}

template <CellKind cell>
Results recurrent(OnnxNode& node) {
  const Expr w = node.weight(1).transpose({0, 2, 1});
  return run_directions(
      node, cell, w, node.weight(2).transpose({0, 2, 1}),
      [&](const Recurrent& op, const Exprs& inputs, int64_t) { return add_node(node.builder(), op, inputs); });
}

Results dynamic_quantize_lstm(OnnxNode& node) {
  enum { WScale = 8, WZeroPoint, RScale, RZeroPoint };
  const auto run = [&](const Recurrent& op, const Exprs& inputs, int64_t direction) {
    const auto own = [&](size_t i) { return node.weight(i).at(0, direction); };
    return quantized_lstm(op, inputs, {inputs[Recurrent::W], own(WScale), own(WZeroPoint)},
                          {inputs[Recurrent::R], own(RScale), own(RZeroPoint)});
  };
  const Expr w = node.weight(1);
  return run_directions(node, CellKind::Lstm, w, node.weight(2), run);
}

constexpr SourceOperator operators[] = {
    {"GRU", 1, recurrent<CellKind::Gru>},
    {"LSTM", 1, recurrent<CellKind::Lstm>},
    {"RNN", 1, recurrent<CellKind::Rnn>},
    {"com.microsoft.DynamicQuantizeLSTM", 1, dynamic_quantize_lstm},
};

}  // namespace

Family recurrent_operators() { return operators; }

}  // namespace plumb::onnx
