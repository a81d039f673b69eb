#include "runtime/ops/recurrent.h"

#include "compiler/importers/subgraph.h"
#include "compiler/importers/torch/operator_table.h"

namespace plumb::torch {
namespace {

template <CellKind cell, UnaryKind activation>
Recurrent cell_operator() {
  Recurrent op{cell};
  op.candidate_activation = {activation};
  op.linear_before_reset = cell == CellKind::Gru;
  return op;
}

/// PyTorch stacks the gates as input, forget, cell, output, and as reset, update, hidden.
Expr in_core_order(Expr stacked, CellKind cell) {
  if (!stacked) return stacked;
  if (cell != CellKind::Rnn) {
    const Exprs gates = stacked.split(0, cell == CellKind::Lstm ? 4 : 3);
    stacked = concat(
        cell == CellKind::Lstm ? Exprs{gates[0], gates[3], gates[1], gates[2]} : Exprs{gates[1], gates[0], gates[2]},
        0);
  }
  return stacked.rank() == 2 ? stacked.transpose({1, 0}) : stacked;
}

/// `weights` are the two matrices and perhaps their biases; `states` are h and perhaps c.
Exprs run_direction(const Recurrent& op, Expr x, Exprs weights, const Exprs& states) {
  weights.resize(4);
  for (Expr& weight : weights) weight = in_core_order(weight, op.cell);
  weights.emplace_back();
  weights.insert(weights.end(), states.begin(), states.end());
  return x.apply_all(op, weights);
}

/// An LSTM whose last weight projects each hidden state to a smaller one, which the core operator cannot do.
Exprs run_projected(bool reverse, Expr x, const Exprs& weights, const Exprs& states) {
  const Expr bias = weights.size() == 5 ? weights[2] + weights[3] : Expr();
  const Expr from_input = matmul(reverse ? x.flip(0) : x, weights[0].transpose({1, 0}), bias);
  const Exprs last = build_loop(x.builder(), x.extent(0), {}, states, [&](Subgraph& body, const Exprs& in) {
    const auto times = [&](Expr h, Expr weight) { return matmul(h, body.capture(weight).transpose({1, 0})); };
    const Exprs gates = (body.capture(from_input).gather(0, in[0]) + times(in[2], weights[1])).split(1, 4);
    const auto gate = [&](size_t i) { return gates[i].unary(UnaryKind::Sigmoid); };
    const Expr c = gate(1) * in[3] + gate(0) * gates[2].unary(UnaryKind::Tanh);
    const Expr h = times(gate(3) * c.unary(UnaryKind::Tanh), weights.back());
    return Exprs{in[1], h, c, h};
  });
  const Expr all = last[2].view({x.shape(0, 2), weights.back().extent(0)});
  return {reverse ? all.flip(0) : all, last[0], last[1]};
}

Exprs initial_states(Call& call, CellKind cell) {
  Exprs states = cell == CellKind::Lstm ? call.values(call.get("hx")) : Exprs{call.value("hx")};
  require(states.size() == (cell == CellKind::Lstm ? 2 : 1), "it has {} initial states", states.size());
  return states;
}

template <CellKind cell, UnaryKind activation = UnaryKind::Tanh>
Results layers(Call& call) {
  supported_if(!call.has("batch_sizes"), "packed sequences are not supported");
  const bool drops = call.real("dropout") > 0;
  supported_if(!call.flag("train") || !drops, "it drops values at random; call model.eval() before the export");
  const bool batch_first = call.flag("batch_first");
  const int64_t directions = call.flag("bidirectional") ? 2 : 1;
  const int64_t count = checked_mul(call.integer("num_layers"), directions);
  const int64_t usual = call.flag("has_biases") ? 4 : 2;
  const Exprs weights = call.values(call.get("params"));
  const bool projects = cell == CellKind::Lstm && std::ssize(weights) == checked_mul(count, usual + 1);
  const int64_t each = projects ? usual + 1 : usual;
  require(std::ssize(weights) == checked_mul(count, each), "it has {} weights for {} layers", weights.size(), count);
  const Exprs initial = initial_states(call, cell);

  Expr x = batch_first ? call.self().transpose({1, 0, 2}) : call.self();
  std::vector<Exprs> finals(initial.size());
  Exprs sides;
  for (int64_t i = 0; i < count; ++i) {
    Recurrent op = cell_operator<cell, activation>();
    op.reverse = i % directions == 1;
    Exprs states;
    for (const Expr state : initial) states.push_back(state.at(0, i));
    const Exprs own(weights.begin() + i * each, weights.begin() + (i + 1) * each);
    const Exprs results = projects ? run_projected(op.reverse, x, own, states) : run_direction(op, x, own, states);
    for (size_t state = 0; state < finals.size(); ++state) finals[state].push_back(results[state + 1]);
    sides.push_back(results[0]);
    if (std::ssize(sides) == directions) x = concat(std::exchange(sides, {}), 2);
  }
  Exprs outputs{batch_first ? x.transpose({1, 0, 2}) : x};
  for (const Exprs& states : finals) outputs.push_back(stack(states, 0));
  return outputs;
}

template <CellKind cell, UnaryKind activation = UnaryKind::Tanh>
Results one_step(Call& call) {
  const Exprs weights = {call.value("w_ih"), call.value("w_hh"), call.optional("b_ih"), call.optional("b_hh")};
  const Expr x = call.self().unsqueeze({0});
  const Exprs results = run_direction(cell_operator<cell, activation>(), x, weights, initial_states(call, cell));
  return Exprs(results.begin() + 1, results.end());
}

constexpr SourceOperator operators[] = {
    {"aten.gru", layers<CellKind::Gru>},
    {"aten.gru_cell", one_step<CellKind::Gru>},
    {"aten.lstm", layers<CellKind::Lstm>},
    {"aten.lstm_cell", one_step<CellKind::Lstm>},
    {"aten.rnn_relu", layers<CellKind::Rnn, UnaryKind::Relu>},
    {"aten.rnn_relu_cell", one_step<CellKind::Rnn, UnaryKind::Relu>},
    {"aten.rnn_tanh", layers<CellKind::Rnn>},
    {"aten.rnn_tanh_cell", one_step<CellKind::Rnn>},
};

}  // namespace

Family recurrent_operators() { return operators; }

}  // namespace plumb::torch
