#include "runtime/ops/recurrent.h"

#include <cmath>

#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/core/format.h"

namespace plumb::gpu {
namespace {

enum StateRow { Hidden, Cell, Output, StateRows };

/// [H + 2, H, 4], as cell.kernel describes it.
View packed_gates(Lowering& plan, const Node& node, int64_t units, int64_t gates) {
  const auto by_unit = [&](const View& plain) {
    const int64_t count = plain.columns() / units;
    return plain.reshaped({plain.rows(), count, units})->permuted({0, 2, 1});
  };
  const auto rows = [](int64_t first, int64_t count, int64_t lanes) {
    return [=](const View& whole) { return whole.sliced(0, first, count).sliced(2, 0, lanes); };
  };
  return plan.packed("gates", {units + 2, units, 4},
                     {{node.inputs[Recurrent::R], by_unit, rows(0, units, gates)},
                      {node.input(Recurrent::RecurrentBias), by_unit, rows(units, 1, gates)},
                      {node.input(Recurrent::Peepholes), by_unit, rows(units + 1, 1, 3)}});
}

/// The lengths as words. Looking each up among the valid ones checks it.
View checked_lengths(Lowering& plan, const Node& node, int64_t steps) {
  if (node.input(Recurrent::Lengths) == no_value) return {};
  const View given = plan.view(node.inputs[Recurrent::Lengths]);
  const View valid = plan.hold(Tensor::from({steps + 1}, identity_permutation(narrow(steps + 1))));
  View lengths = plan.temporary(DType::Int32, given.shape);
  const View check = plan.check(node, format("a sequence length is outside the {} steps of the input", steps));
  emit_gather(plan, valid.sliced(0, 0, 1), steps + 1, 1, given, check, lengths, HAS_LENGTHS);
  return lengths;
}

std::vector<int> operations_of(const Recurrent& op) {
  if (op.cell != CellKind::Gru) return {op.cell == CellKind::Lstm ? CELL_LSTM : CELL_RNN};
  return op.linear_before_reset ? std::vector{CELL_GRU} : std::vector{CELL_GRU_GATES, CELL_GRU_CANDIDATE};
}

CellParameters parameters_of(const Recurrent& op, int64_t sequences, int64_t units) {
  CellParameters p{.sequences = narrow(sequences),
                   .units = narrow(units),
                   .gates = narrow(op.gates()),
                   .clip = op.clip > 0 ? static_cast<float>(op.clip) : INFINITY};
  int index = 0;
  for (const Unary& unary : {op.gate_activation, op.candidate_activation, op.output_activation}) {
    const FusedActivation fused = as_fused(unary).value();
    p.kind[index] = fused.kind;
    p.activation[index++] = fused.by;
  }
  return p;
}

void lower_recurrent(Lowering& plan, const Node& node, const Recurrent& op) {
  plan.describe("recurrent");
  const Shape& shape = plan.shape(node.outputs[0]);
  const int64_t steps = shape[0];
  const int64_t sequences = shape[1];
  const int64_t units = shape[2];
  const View projected = plan.temporary(DType::Float32, {steps, sequences, op.gates() * units});
  emit_matmul(plan, plan.view(node.inputs[Recurrent::X]),
              factor_of(plan, node.inputs[Recurrent::W], node.input(Recurrent::InputBias)), projected);
  const View weights = packed_gates(plan, node, units, op.gates());
  const View lengths = checked_lengths(plan, node, steps);

  const View history = plan.temporary(DType::Float32, {steps + 1, sequences, StateRows, units});
  const auto state = [&](int64_t step, StateRow row) {
    return *history.sliced(0, step, 1).sliced(2, row, 1).reshaped({sequences, units});
  };
  const auto start_from = [&](ValueId initial, StateRow row) {
    plan.copy(initial == no_value ? plan.filled(DType::Float32, 0, {}) : plan.view(initial), state(0, row));
  };
  start_from(node.input(Recurrent::InitialHidden), Hidden);
  if (op.cell == CellKind::Lstm) start_from(node.input(Recurrent::InitialCell), Cell);

  const auto flag_if_given = [&](size_t input, int flag) { return node.input(input) != no_value ? flag : 0; };
  const int flags = flag_if_given(Recurrent::RecurrentBias, HAS_BIAS) | flag_if_given(Recurrent::Lengths, HAS_LENGTHS) |
                    flag_if_given(Recurrent::Peepholes, HAS_PEEPHOLES) | (op.couple_input_forget ? COUPLED : 0);
  CellParameters p = parameters_of(op, sequences, units);
  for (int64_t step = 0; step < steps; ++step) {
    p.time = narrow(op.reverse ? steps - 1 - step : step);
    for (const int operation : operations_of(op)) {
      plan.dispatch({.code = &cell_code, .operation = operation, .flags = flags}, p,
                    {sequences * units * DEPTH_SPLIT, 4 * ceil_div(units, DEPTH_SPLIT) * work_per_access},
                    {{A, projected.sliced(0, p.time, 1), p.a_start},
                     {B, weights, p.b_start},
                     {C, lengths, p.c_start},
                     {Y, state(step, Hidden), p.previous},
                     {Y, state(step + 1, Hidden), p.next}});
    }
  }

  const View outputs = history.sliced(0, op.reverse ? steps : 1, steps, op.reverse ? -1 : 1).sliced(2, Output, 1);
  plan.copy(*outputs.reshaped(shape), plan.result(node.outputs[0], Fit::Any));
  for (size_t i = 1; i < node.outputs.size(); ++i)
    plan.copy(state(steps, i == 1 ? Hidden : Cell), plan.result(node.outputs[i], Fit::Any));
}

Refusal recurrent_refusal(const Offer& offer) {
  const Recurrent& op = *offer.node.op.as<Recurrent>();
  return unless(as_fused(op.gate_activation) && as_fused(op.candidate_activation) && as_fused(op.output_activation),
                "the GPU's recurrent kernel lacks one of its activations");
}

}  // namespace

Rows recurrent_rows() {
  static constexpr Row rows[] = {
      row<Recurrent, lower_recurrent>(recurrent_refusal),
  };
  return rows;
}

}  // namespace plumb::gpu
