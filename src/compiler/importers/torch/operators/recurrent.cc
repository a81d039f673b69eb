#include "runtime/ops/recurrent.h"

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
  const int64_t each = call.flag("has_biases") ? 4 : 2;
  const Exprs weights = call.values(call.get("params"));
  supported_if(std::ssize(weights) == checked_mul(count, each), "projections (proj_size) are not supported");
  const Exprs initial = initial_states(call, cell);

  Expr x = batch_first ? call.self().transpose({1, 0, 2}) : call.self();
  std::vector<Exprs> finals(initial.size());
  Exprs sides;
  for (int64_t i = 0; i < count; ++i) {
    Recurrent op = cell_operator<cell, activation>();
    op.reverse = i % directions == 1;
    Exprs states;
    for (const Expr state : initial) states.push_back(state.at(0, i));
    const Exprs results = run_direction(op, x, {weights.begin() + i * each, weights.begin() + (i + 1) * each}, states);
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
