#include "runtime/ops/recurrent.h"

#include <algorithm>
#include <array>

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/compute_types.h"
#include "runtime/ops/shape_rules.h"

namespace plumb {
namespace {

Tensor input_or_zeros(const Inputs& in, size_t i, Shape shape) {
  return in.has(i) ? in[i] : Tensor::zeros(DType::Float64, std::move(shape));
}

/// Advances the state of one sequence by a step.
class Cell {
 public:
  Cell(const Recurrent& op, const Inputs& in, int64_t units)
      : op_(op),
        units_(units),
        width_(op.gates() * units),
        weights_(in[Recurrent::R]),
        bias_(input_or_zeros(in, Recurrent::RecurrentBias, {width_})),
        peepholes_(input_or_zeros(in, Recurrent::Peepholes, {3 * units})),
        has_peepholes_(in.has(Recurrent::Peepholes)),
        recurrent_(width_),
        reset_state_(units) {}

  /// `x` is the step's input, projected onto all gates.
  void step(const double* x, double* h, double* c) {
    switch (op_.cell) {
      case CellKind::Rnn: return step_rnn(x, h);
      case CellKind::Gru: return step_gru(x, h);
      case CellKind::Lstm: return step_lstm(x, h, c);
    }
  }

 private:
  /// Sets `count` gates of `recurrent_`, from gate `first` on, to state @ r + bias.
  void project(const double* state, int64_t first, int64_t count) {
    const int64_t begin = first * units_;
    std::copy_n(bias_.data() + begin, count * units_, &recurrent_[begin]);
    add_matrix_product<double>(1, units_, count * units_, {state}, {weights_.data() + begin, width_},
                               {&recurrent_[begin]});
  }

  double clipped(double x) const { return op_.clip > 0 ? std::clamp(x, -op_.clip, op_.clip) : x; }
  double gate(double x) const { return apply_unary(op_.gate_activation, clipped(x)); }
  double candidate(double x) const { return apply_unary(op_.candidate_activation, clipped(x)); }

  void step_rnn(const double* x, double* h) {
    project(h, 0, 1);
    for (int64_t u = 0; u < units_; ++u) h[u] = candidate(x[u] + recurrent_[u]);
  }

  void step_gru(const double* x, double* h) {
    const auto reset = [&](int64_t u) { return gate(x[units_ + u] + recurrent_[units_ + u]); };
    project(h, 0, 2);
    for (int64_t u = 0; u < units_; ++u) reset_state_[u] = op_.linear_before_reset ? h[u] : reset(u) * h[u];
    project(reset_state_.data(), 2, 1);
    for (int64_t u = 0; u < units_; ++u) {
      const double update = gate(x[u] + recurrent_[u]);
      const double memory = recurrent_[2 * units_ + u] * (op_.linear_before_reset ? reset(u) : 1);
      h[u] = (1 - update) * candidate(x[2 * units_ + u] + memory) + update * h[u];
    }
  }

  void step_lstm(const double* x, double* h, double* c) {
    enum Gate { Input, Output, Forget, Candidate };
    project(h, 0, 4);
    for (int64_t u = 0; u < units_; ++u) {
      const auto sum = [&](Gate g) { return x[g * units_ + u] + recurrent_[g * units_ + u]; };
      const auto opening = [&](Gate g) {
        return gate(sum(g) + (has_peepholes_ ? peepholes_[g * units_ + u] * c[u] : 0));
      };
      const double input = opening(Input);
      const double forget = op_.couple_input_forget ? 1 - input : opening(Forget);
      c[u] = forget * c[u] + input * candidate(sum(Candidate));
      h[u] = opening(Output) * apply_unary(op_.output_activation, c[u]);
    }
  }

  const Recurrent& op_;
  int64_t units_;
  int64_t width_;
  ComputeValues<double> weights_;
  ComputeValues<double> bias_;
  ComputeValues<double> peepholes_;
  bool has_peepholes_;
  std::vector<double> recurrent_;
  std::vector<double> reset_state_;
};

/// x @ w + bias for every step of every sequence.
ComputeBuffer<double> project_inputs(const Inputs& in) {
  const Tensor& x = in[Recurrent::X];
  const int64_t rows = x.dim(0) * x.dim(1);
  const int64_t depth = x.dim(2);
  const int64_t width = in[Recurrent::W].dim(1);
  const ComputeValues<double> bias(input_or_zeros(in, Recurrent::InputBias, {width}));
  ComputeBuffer<double> sums(Shape{rows, width});
  for (int64_t row = 0; row < rows; ++row) std::copy_n(bias.data(), width, &sums[row * width]);
  add_matrix_product<double>(rows, depth, width, {ComputeValues<double>(x).data(), depth},
                             {ComputeValues<double>(in[Recurrent::W]).data(), width}, {sums.data(), width});
  return sums;
}

}  // namespace

std::span<const std::string_view> enum_names(CellKind) {
  static constexpr auto names = std::to_array<std::string_view>({"rnn", "gru", "lstm"});
  return names;
}

void Recurrent::fields(FieldVisitor& visit) {
  visit("cell", cell);
  visit("reverse", reverse);
  visit("gate_activation", gate_activation.kind);
  visit("gate_alpha", gate_activation.alpha);
  visit("gate_beta", gate_activation.beta);
  visit("candidate_activation", candidate_activation.kind);
  visit("candidate_alpha", candidate_activation.alpha);
  visit("candidate_beta", candidate_activation.beta);
  visit("output_activation", output_activation.kind);
  visit("output_alpha", output_activation.alpha);
  visit("output_beta", output_activation.beta);
  visit("clip", clip);
  visit("linear_before_reset", linear_before_reset);
  visit("couple_input_forget", couple_input_forget);
}

Types Recurrent::infer(const Operands& in) const {
  expect_inputs(in, 3, cell == CellKind::Lstm ? Peepholes + 1 : InitialHidden + 1);
  expect_float(in, X);
  for (const UnaryKind kind : {gate_activation.kind, candidate_activation.kind, output_activation.kind}) {
    require(kind != UnaryKind::Not && kind != UnaryKind::IsNan, "'{}' is not an activation", enum_name(kind));
  }
  const DType dtype = in[X].dtype;
  const Shape x = shape_of_rank(in, X, 3);
  const int64_t batch = x[1];
  const int64_t units = shape_of_rank(in, R, 2)[0];
  const int64_t width = multiply_extents(gates(), units);
  expect_type(in, W, dtype, {x[2], width});
  expect_type(in, R, dtype, {units, width});
  for (const Input bias : {InputBias, RecurrentBias}) expect_type(in, bias, dtype, {width});
  expect_indices(in, Lengths);
  if (in.has(Lengths)) expect_type(in, Lengths, in[Lengths].dtype, {batch});
  const Type state{dtype, Shape{batch, units}};
  for (const Input initial : {InitialHidden, InitialCell}) expect_type(in, initial, dtype, *state.shape);
  expect_type(in, Peepholes, dtype, {multiply_extents(3, units)});

  Types types(cell == CellKind::Lstm ? 3 : 2, state);
  types[0].shape = Shape{x[0], batch, units};
  return types;
}

void Recurrent::reference(const Inputs& in, Outputs out) const {
  const int64_t steps = out[0].dim(0);
  const int64_t batch = out[0].dim(1);
  const int64_t units = out[0].dim(2);
  const Ints lengths = in.has(Lengths) ? to_ints(in[Lengths]) : Ints(batch, steps);
  ComputeBuffer<double> projected = project_inputs(in);
  ComputeBuffer<double> h(input_or_zeros(in, InitialHidden, {batch, units}));
  ComputeBuffer<double> c(input_or_zeros(in, InitialCell, {batch, units}));
  ComputeBuffer<double> y(out[0].shape());
  Cell stepper(*this, in, units);
  for (int64_t b = 0; b < batch; ++b) {
    if (lengths[b] < 0 || lengths[b] > steps) {
      fail(ErrorCode::InvalidArgument, "a sequence length of {} is outside the {} steps of the input", lengths[b],
           steps);
    }
    for (int64_t i = 0; i < lengths[b]; ++i) {
      const int64_t row = (reverse ? lengths[b] - 1 - i : i) * batch + b;
      stepper.step(&projected[row * gates() * units], &h[b * units], &c[b * units]);
      std::copy_n(&h[b * units], units, &y[row * units]);
    }
  }
  store_result(y.tensor(), out[0]);
  store_result(h.tensor(), out[1]);
  if (cell == CellKind::Lstm) store_result(c.tensor(), out[2]);
}

}  // namespace plumb
