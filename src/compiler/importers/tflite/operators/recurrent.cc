#include <algorithm>
#include <array>

#include "compiler/importers/tflite/operator_table.h"
#include "compiler/importers/tflite/operators/cells.h"
#include "compiler/importers/tflite/operators/matmul.h"
#include "compiler/importers/tflite/quantization.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/recurrent.h"

namespace plumb::tflite {
namespace {

using Gate = LstmOperands::Gate;

Expr real_weights(const TfliteNode& node, size_t i) { return Weights(node, 0, i, SIZE_MAX).real(); }

/// Weight matrices [outputs, inputs] side by side, which are floats or dynamic-range values.
class Matrices {
 public:
  Matrices() = default;
  Matrices(const TfliteNode& node, const std::vector<size_t>& inputs, bool asymmetric) : asymmetric_(asymmetric) {
    Exprs parts;
    Exprs scales;
    for (const size_t i : inputs) {
      const Weights weights(node, 0, i, SIZE_MAX);
      parts.push_back(weights.is_dynamic_range() ? weights.quantized() : weights.real());
      if (weights.is_dynamic_range()) scales.push_back(weights.scales().expand({parts.back().extent(0)}));
    }
    matrix = concat(parts, 0).transpose({1, 0});
    if (!scales.empty()) scales_ = concat(scales, 0);
  }

  bool is_float() const { return !scales_; }

  Expr times(Expr x, Expr bias = {}, const Capture& capture = std::identity()) const {
    if (is_float()) return matmul(x, capture(matrix), capture(bias));
    return plus(dynamic_range_product(x, capture(matrix), capture(scales_), asymmetric_), capture(bias));
  }

  Expr matrix;

 private:
  Expr scales_;
  bool asymmetric_ = false;
};

/// One direction of an LSTM of floats.
class Lstm {
 public:
  Lstm(const TfliteNode& node, const LstmOperands& at, bool asymmetric)
      : node_(node), at_(at), activation_(activation_of(node, LstmActivation)) {
    // In the order of the core operator.
    for (const int gate : {Gate::Input, Gate::Output, Gate::Forget, Gate::Cell}) {
      if (gate >= at.first_gate(node)) gates_.push_back(gate);
    }
    std::vector<size_t> from_input;
    std::vector<size_t> from_state;
    Exprs biases;
    for (const int gate : gates_) {
      from_input.push_back(at.input_weights(gate));
      from_state.push_back(at.recurrent_weights(gate));
      biases.push_back(node.input(at.bias(gate)));
      if (at.has_peephole(node, gate)) peepholes_[gate] = real_weights(node, at.peephole(gate));
      if (at.normalizes(node)) normalizations_[gate] = {node.input(at.normalization(gate)), biases.back()};
    }
    input_ = Matrices(node, from_input, asymmetric);
    recurrent_ = Matrices(node, from_state, asymmetric);
    if (!at.normalizes(node)) bias_ = concat(biases, 0);
    if (node.has(at.projection())) projection_ = Matrices(node, {at.projection()}, asymmetric);
    projection_bias_ = node.optional(at.projection_bias());
  }

  Scanned run(Expr x) const {
    const Exprs states{node_.input(at_.states).view({x.extent(1), -1}),
                       node_.input(at_.states + 1).view({x.extent(1), -1})};
    if (is_core_lstm()) {
      const Exprs all =
          x.apply_all(Recurrent{}, {input_.matrix, recurrent_.matrix, bias_, {}, {}, states[0], states[1]});
      return {all[0], {all[1], all[2]}};
    }
    return scan(input_.times(x, bias_), states,
                [&](const Capture& capture, Expr slice, const Exprs& before) { return step(capture, slice, before); });
  }

 private:
  bool is_core_lstm() const {
    return input_.is_float() && recurrent_.is_float() && gates_.size() == 4 && bias_ && !projection_.matrix &&
           !peepholes_[Gate::Output] && activation_ == Activation::Tanh && !(node_.options().real(CellClip) > 0);
  }

  Expr clipped(Expr x, LstmOption option) const {
    const double bound = node_.options().real(option);
    return bound > 0 ? x.unary(UnaryKind::Clip, -bound, bound) : x;
  }

  Exprs step(const Capture& capture, Expr from_input, const Exprs& states) const {
    constexpr double epsilon = 1e-8;
    const Exprs sums = (from_input + recurrent_.times(states[0], {}, capture)).split(1, std::ssize(gates_));
    Expr cell = states[1];
    const auto gate = [&](int which) {
      Expr x = sums[std::find(gates_.begin(), gates_.end(), which) - gates_.begin()];
      if (peepholes_[which]) x = x + cell * capture(peepholes_[which]);
      if (const Exprs& terms = normalizations_[which]; !terms.empty()) {
        x = x.apply(Norm{{1}, epsilon}, {capture(terms[0]), capture(terms[1])});
      }
      return which == Gate::Cell ? activated(x, activation_) : x.unary(UnaryKind::Sigmoid);
    };
    const Expr forget = gate(Gate::Forget);
    const Expr admit = gates_.size() == 4 ? gate(Gate::Input) : 1 - forget;
    cell = clipped(forget * cell + admit * gate(Gate::Cell), CellClip);
    const Expr hidden = gate(Gate::Output) * activated(cell, activation_);
    return {projection_.matrix ? clipped(projection_.times(hidden, projection_bias_, capture), ProjectionClip) : hidden,
            cell};
  }

  const TfliteNode& node_;
  LstmOperands at_;
  Activation activation_;
  std::vector<int> gates_;
  Matrices input_;
  Matrices recurrent_;
  Matrices projection_;
  Expr bias_;
  Expr projection_bias_;
  std::array<Expr, 4> peepholes_;
  std::array<Exprs, 4> normalizations_;  ///< The scale and the bias of each gate.
};

Expr lstm(const TfliteNode& node, const LstmOperands& at, Expr x, bool asymmetric) {
  const Scanned result = node.tensor(0).is_quantized() ? integer_lstm(node, at, x) : Lstm(node, at, asymmetric).run(x);
  node.update(at.states, result.states[0]);
  node.update(at.states + 1, result.states[1]);
  return result.outputs;
}

/// The operands at `first` are the input weights, the recurrent weights, the bias and the state.
Expr rnn(const TfliteNode& node, size_t first, Expr x, Activation activation, bool asymmetric) {
  const Matrices recurrent(node, {first + 1}, asymmetric);
  const Scanned result = scan(Matrices(node, {first}, asymmetric).times(x, node.input(first + 2)),
                              {node.input(first + 3)}, [&](const Capture& capture, Expr slice, const Exprs& states) {
                                return Exprs{activated(slice + recurrent.times(states[0], {}, capture), activation)};
                              });
  node.update(first + 3, result.states[0]);
  return result.outputs;
}

/// To [T, B, ...] from the operator's order, and back.
Expr reordered(Expr x, bool time_major) { return time_major ? x : x.transpose({1, 0, 2}); }

Results both_directions(Expr forward, Expr backward, bool time_major, bool merge) {
  const Exprs outputs{reordered(forward, time_major), reordered(backward.flip(0), time_major)};
  return merge ? Exprs{concat(outputs, 2)} : outputs;
}

Results lstm_step(const TfliteNode& node) {
  enum { KernelType = 3, AsymmetricQuantizeInputs };
  if (node.options().choice(KernelType) != 0) unsupported("the BASIC kernel is not supported");
  const bool asymmetric = node.options().flag(AsymmetricQuantizeInputs);
  if (node.rank(0) == 3) return lstm(node, {}, node.input(0), asymmetric);
  return lstm(node, {}, node.input(0).unsqueeze({0}), asymmetric).squeeze({0});
}

Results sequence_lstm(const TfliteNode& node) {
  enum { TimeMajor = 3, AsymmetricQuantizeInputs, DiagonalRecurrentTensors };
  if (node.options().flag(DiagonalRecurrentTensors)) unsupported("diagonal recurrent weights are not supported");
  const bool time_major = node.options().flag(TimeMajor);
  const Expr x = reordered(node.input(0), time_major);
  return reordered(lstm(node, {}, x, node.options().flag(AsymmetricQuantizeInputs)), time_major);
}

Results bidirectional_lstm(const TfliteNode& node) {
  enum { MergeOutputs = 3, TimeMajor, AsymmetricQuantizeInputs };
  constexpr size_t auxiliary_input = 39;
  if (node.has(auxiliary_input)) unsupported("an auxiliary input is not supported");
  const bool time_major = node.options().flag(TimeMajor, true);
  const bool asymmetric = node.options().flag(AsymmetricQuantizeInputs);
  const Expr x = reordered(node.input(0), time_major);
  const Expr forward = lstm(node, {.first = 1, .states = 35, .may_normalize = false}, x, asymmetric);
  const Expr backward = lstm(node, {.first = 18, .states = 37, .may_normalize = false}, x.flip(0), asymmetric);
  return both_directions(forward, backward, time_major, node.options().flag(MergeOutputs));
}

Results rnn_step(const TfliteNode& node) {
  enum { FusedActivation, AsymmetricQuantizeInputs };
  const Expr x = node.input(0).unsqueeze({0});
  return rnn(node, 1, x, activation_of(node, FusedActivation), node.options().flag(AsymmetricQuantizeInputs))
      .squeeze({0});
}

Results sequence_rnn(const TfliteNode& node) {
  enum { TimeMajor, FusedActivation, AsymmetricQuantizeInputs };
  const bool time_major = node.options().flag(TimeMajor);
  const Expr x = reordered(node.input(0), time_major);
  return reordered(rnn(node, 1, x, activation_of(node, FusedActivation), node.options().flag(AsymmetricQuantizeInputs)),
                   time_major);
}

Results bidirectional_rnn(const TfliteNode& node) {
  enum { TimeMajor, FusedActivation, MergeOutputs, AsymmetricQuantizeInputs };
  enum { Forward = 1, Backward = 5, AuxiliaryInput = 9 };
  if (node.has(AuxiliaryInput)) unsupported("an auxiliary input is not supported");
  const bool time_major = node.options().flag(TimeMajor);
  const bool asymmetric = node.options().flag(AsymmetricQuantizeInputs);
  const Activation activation = activation_of(node, FusedActivation);
  const Expr x = reordered(node.input(0), time_major);
  const Expr forward = rnn(node, Forward, x, activation, asymmetric);
  const Expr backward = rnn(node, Backward, x.flip(0), activation, asymmetric);
  return both_directions(forward, backward, time_major, node.options().flag(MergeOutputs));
}

Results svdf(const TfliteNode& node) {
  enum { Rank, FusedActivation, AsymmetricQuantizeInputs };
  enum { Input, FeatureWeights, TimeWeights, Bias };
  const int64_t rank = node.options().integer(Rank);
  if (node.tensor(Input).is_quantized()) return integer_svdf(node, rank);
  const Matrices features(node, {FeatureWeights}, node.options().flag(AsymmetricQuantizeInputs));
  const Expr memory = remember(node, features.times(node.input(Input)));
  return activated(plus(sum_filters(memory * real_weights(node, TimeWeights), rank), node.optional(Bias)),
                   activation_of(node, FusedActivation));
}

constexpr SourceOperator operators[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", bidirectional_lstm},
    {"BIDIRECTIONAL_SEQUENCE_RNN", bidirectional_rnn},
    {"LSTM", lstm_step},
    {"RNN", rnn_step},
    {"SVDF", svdf},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", sequence_rnn},
};

}  // namespace

Family recurrent_operators() { return operators; }

}  // namespace plumb::tflite
