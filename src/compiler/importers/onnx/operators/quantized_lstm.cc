#include "compiler/importers/onnx/operators/quantized_lstm.h"

#include "compiler/importers/subgraph.h"
#include "runtime/ops/indexing.h"

namespace plumb::onnx {
namespace {

/// The next hidden state and cell. `peepholes` may be left out.
Exprs next_states(const Recurrent& op, Expr sums, Expr cell, Expr peepholes) {
  enum { Input, Output, Forget, Candidate };
  const Exprs gates = sums.split(1, 4);
  const auto clipped = [&](Expr x) { return op.clip > 0 ? x.unary(UnaryKind::Clip, -op.clip, op.clip) : x; };
  const auto opening = [&](int gate, Expr seen) {
    const Expr sum = peepholes ? gates[gate] + peepholes.split(0, 3)[gate] * seen : gates[gate];
    return clipped(sum).apply(op.gate_activation);
  };
  const Expr input = opening(Input, cell);
  const Expr kept = (op.couple_input_forget ? 1 - input : opening(Forget, cell)) * cell;
  cell = kept + input * clipped(gates[Candidate]).apply(op.candidate_activation);
  const Expr output = opening(Output, cell);
  return {output * cell.apply(op.output_activation), cell};
}

/// Reverses each sequence of [steps, batch, features] within its own length.
Expr reversed(Expr x, Expr lengths) {
  if (!lengths) return x.flip(0);
  const Expr steps = x.extent(0).iota().unsqueeze({1, 2});
  return x.apply(GatherElements{0}, {where(steps < lengths, lengths - 1 - steps, steps).expand({x.shape()})});
}

}  // namespace

Exprs quantized_lstm(const Recurrent& op, const Exprs& inputs, const Quantized& w, const Quantized& r) {
  const Expr whole = inputs[Recurrent::X];
  const Expr given = inputs[Recurrent::Lengths];
  const Expr lengths = given ? given.cast(DType::Int64).unsqueeze({1}) : given;
  Expr x = lengths ? whole.slice(0, 0, lengths.reduce(ReduceKind::Max, {0})) : whole;
  if (op.reverse) x = reversed(x, lengths);
  const Expr from_input = plus(plus(scaled_matmul(Quantized::dynamically(x), w), inputs[Recurrent::InputBias]),
                               inputs[Recurrent::RecurrentBias]);
  const Extents state_shape{x.extent(1), r.values.extent(0)};
  const auto initial = [&](size_t i) { return inputs[i] ? inputs[i] : x.number(0).expand(state_shape); };

  const auto step = [&](Subgraph& body, const Exprs& in) {
    const Expr going_on = lengths ? in[0] < body.capture(lengths) : Expr();
    const auto unless_ended = [&](Expr next, Expr last) { return lengths ? where(going_on, next, last) : next; };
    const Expr zero = in[2].number(0);
    const Quantized weights{body.capture(r.values), body.capture(r.scale), body.capture(r.zero_point)};
    // The batch shares one scale, and a sequence's last output has a part in it for one more step.
    const Expr outputs = lengths ? where(in[0] <= body.capture(lengths), in[2], zero) : in[2];
    const Expr from_state = scaled_matmul(Quantized::dynamically(outputs), weights);
    const Expr sums = body.capture(from_input).gather(0, in[0]) + from_state;
    const Exprs next = next_states(op, sums, in[3], body.capture(inputs[Recurrent::Peepholes]));
    return Exprs{in[1], unless_ended(next[0], in[2]), unless_ended(next[1], in[3]), unless_ended(next[0], zero)};
  };
  const Exprs results = build_loop(x.builder(), x.extent(0), {},
                                   {initial(Recurrent::InitialHidden), initial(Recurrent::InitialCell)}, step);
  const Expr y = results[2].view({x.extent(0), state_shape[0], state_shape[1]});
  const Expr ordered = op.reverse ? reversed(y, lengths) : y;
  return {lengths ? ordered.pad(0, 0, whole.extent(0) - x.extent(0)) : ordered, results[0], results[1]};
}

}  // namespace plumb::onnx
