#include <algorithm>
#include <cmath>

#include "compiler/importers/integer_math.h"
#include "compiler/importers/tflite/fixed_point.h"
#include "compiler/importers/tflite/operators/cells.h"
#include "compiler/importers/tflite/quantization.h"
#include "runtime/ops/quantized.h"

// Between their matrix products these cells compute in int64, which holds every fixed-point product exactly.
namespace plumb::tflite {
namespace {

using Gate = LstmOperands::Gate;

/// A gate's input has 3 integer bits.
constexpr int gate_bits = 3;
constexpr float gate_scale = 1.0F / (1 << (15 - gate_bits));

Expr to_int64(Expr x) { return x.cast(DType::Int64); }
Expr within(Expr x, double low, double high) { return x.unary(UnaryKind::Clip, low, high); }
Expr saturated(Expr x) { return within(x, INT16_MIN, INT16_MAX); }
Expr as_int8(Expr x, int64_t zero_point) { return within(x + zero_point, INT8_MIN, INT8_MAX).cast(DType::Int8); }

Expr sums_of(Expr x, int64_t zero_point, Expr weights, Expr bias = {}) {
  return to_int64(x.apply(QuantizedMatMul{{1, zero_point}, {DType::Int32}}, {weights, bias}));
}

class IntegerLstm {
 public:
  IntegerLstm(const TfliteNode& node, const LstmOperands& at) : node_(node), at_(at) {
    constexpr size_t hidden_intermediate = 4;
    if (node.tensor(0).dtype() != DType::Int8 || node.def().intermediates.size() != hidden_intermediate + 1 ||
        at.normalizes(node)) {
      unsupported("an integer LSTM must have int8 values, an int16 cell and no layer normalisation");
    }
    hidden_ = quantization_of(node.scope().graph.tensors[node.def().intermediates[hidden_intermediate]]);
    // TFLite negates this zero point before a projection, which moves the ends of the range.
    if (node.has(at.projection())) hidden_.zero_point = -hidden_.zero_point;
    cell_bits_ = 15 + static_cast<int>(std::lround(std::log2(scale_of(node.tensor(at.states + 1)))));
    require(cell_bits_ >= 0 && cell_bits_ <= 6, "its cell state has {} integer bits", cell_bits_);
    const Expr x = node.input(0);
    logistic_ = x.constant(logistic_table(gate_bits));
    gate_tanh_ = x.constant(tanh_table(gate_bits));
    cell_tanh_ = cell_bits_ == gate_bits ? gate_tanh_ : x.constant(tanh_table(cell_bits_));
    recurrent_ = stacked(&LstmOperands::recurrent_weights).transpose({1, 0});
    if (node.has(at.projection())) projection_ = node.input(at.projection()).transpose({1, 0});
  }

  Scanned run(Expr x) const {
    const Expr sums = sums_of(x, quantization_of(node_.tensor(0)).zero_point,
                              stacked(&LstmOperands::input_weights).transpose({1, 0}), stacked(&LstmOperands::bias));
    const Expr gates = saturated(times_multipliers(sums, factors(&LstmOperands::input_weights, node_.tensor(0))));
    return scan(gates, {node_.input(at_.states), node_.input(at_.states + 1)},
                [&](const Capture& capture, Expr slice, const Exprs& states) { return step(capture, slice, states); });
  }

 private:
  using Operand = size_t (LstmOperands::*)(int) const;

  Expr stacked(Operand operand) const {
    Exprs parts;
    for (int gate = at_.first_gate(node_); gate <= Gate::Output; ++gate)
      parts.push_back(node_.input((at_.*operand)(gate)));
    return concat(parts, 0);
  }

  /// For each unit of each gate, from a product with `source` to the gate's scale.
  std::vector<double> factors(Operand operand, const TensorDef& source) const {
    std::vector<double> all;
    for (int gate = at_.first_gate(node_); gate <= Gate::Output; ++gate) {
      const size_t weights = (at_.*operand)(gate);
      require(node_.input(weights).is_constant(), "its weights must be constant");
      all.insert(all.end(), node_.input(weights).dim(0),
                 scale_of(node_.tensor(weights)) * scale_of(source) / gate_scale);
    }
    return all;
  }

  Exprs step(const Capture& capture, Expr from_input, const Exprs& states) const {
    const TensorDef& output = node_.tensor(at_.states);
    const Expr sums = sums_of(states[0], quantization_of(output).zero_point, capture(recurrent_));
    const int first = at_.first_gate(node_);
    const Exprs gates =
        saturated(from_input + times_multipliers(sums, factors(&LstmOperands::recurrent_weights, output)))
            .split(1, 4 - first);
    const auto look_up = [&](Expr table, Expr x) { return to_int64(capture(table).gather(0, x - INT16_MIN)); };
    Expr cell = to_int64(states[1]);
    const auto gate = [&](int which) {
      Expr x = gates[which - first];
      if (at_.has_peephole(node_, which)) {
        const float factor = std::ldexp(scale_of(node_.tensor(at_.peephole(which))), cell_bits_ - 15) / gate_scale;
        x = saturated(x + times_multipliers(cell * to_int64(capture(node_.input(at_.peephole(which)))), {factor}));
      }
      return look_up(which == Gate::Cell ? gate_tanh_ : logistic_, x);
    };
    const Expr forget = gate(Gate::Forget);
    const Expr admit = first == Gate::Input ? gate(Gate::Input) : INT16_MAX - forget;
    cell = saturated(rounded_shift(forget * cell, cell.number(15)) +
                     rounded_shift(admit * gate(Gate::Cell), cell.number(15 + cell_bits_)));
    cell = clipped(cell, CellClip, node_.tensor(at_.states + 1), INT16_MAX);
    const auto factor = static_cast<float>(std::ldexp(1 / hidden_.scale, -30));
    const Expr hidden =
        as_int8(times_multipliers(gate(Gate::Output) * look_up(cell_tanh_, cell), {factor}), hidden_.zero_point);
    return {projection_ ? projected(capture, hidden) : hidden, cell.cast(DType::Int16)};
  }

  Expr projected(const Capture& capture, Expr hidden) const {
    const TensorDef& output = node_.tensor(at_.states);
    const float factor =
        scale_of(node_.tensor(at_.projection())) * static_cast<float>(hidden_.scale) / scale_of(output);
    const Expr sums =
        sums_of(hidden, hidden_.zero_point, capture(projection_), capture(node_.optional(at_.projection_bias())));
    return clipped(as_int8(times_multipliers(sums, {factor}), output.zero_points[0]), ProjectionClip, output, INT8_MAX);
  }

  Expr clipped(Expr x, LstmOption option, const TensorDef& tensor, float most) const {
    const float bound = std::min(std::trunc(node_.options().scalar<float>(option) / scale_of(tensor)), most);
    return bound > 0 ? within(x, -bound, bound) : x;
  }

  const TfliteNode& node_;
  LstmOperands at_;
  QuantScale hidden_;
  int cell_bits_ = 0;
  Expr logistic_;
  Expr gate_tanh_;
  Expr cell_tanh_;
  Expr recurrent_;
  Expr projection_;
};

}  // namespace

Scanned integer_lstm(const TfliteNode& node, const LstmOperands& at, Expr x) { return IntegerLstm(node, at).run(x); }

Expr integer_svdf(const TfliteNode& node, int64_t rank) {
  enum { Input, FeatureWeights, TimeWeights, Bias, State };
  if (node.tensor(State).dtype() != DType::Int16) unsupported("an integer SVDF must have an int16 state");
  const auto factor = [&](size_t a, size_t b, const TensorDef& to) {
    return std::vector<double>{double{scale_of(node.tensor(a))} * scale_of(node.tensor(b)) / scale_of(to)};
  };
  const Expr features = sums_of(node.input(Input), quantization_of(node.tensor(Input)).zero_point,
                                node.input(FeatureWeights).transpose({1, 0}));
  const Expr newest = saturated(times_multipliers(features, factor(Input, FeatureWeights, node.tensor(State))));
  Expr sums =
      sum_filters(to_int64(remember(node, newest.cast(DType::Int16))) * to_int64(node.input(TimeWeights)), rank);
  if (node.has(Bias)) sums = sums + to_int64(node.input(Bias));
  return as_int8(times_multipliers(sums, factor(State, TimeWeights, node.result())),
                 quantization_of(node.result()).zero_point);
}

}  // namespace plumb::tflite
