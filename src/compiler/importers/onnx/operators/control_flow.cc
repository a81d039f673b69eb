#include <algorithm>

#include "compiler/importers/onnx/list_loop.h"
#include "compiler/importers/onnx/operator_table.h"
#include "compiler/importers/onnx/operators/sequence.h"
#include "compiler/importers/onnx/packed_list.h"
#include "compiler/importers/onnx/scope.h"

namespace plumb::onnx {
namespace {

Exprs as_tensors(const Bindings& bindings) {
  Exprs tensors;
  for (const Binding& binding : bindings) tensors.push_back(as_tensor(binding));
  return tensors;
}

Exprs part(const Exprs& values, size_t begin, size_t end = SIZE_MAX) {
  end = std::min(end, values.size());
  return {values.begin() + static_cast<ptrdiff_t>(std::min(begin, end)), values.begin() + static_cast<ptrdiff_t>(end)};
}

void append(Exprs& values, const Exprs& more) { values.insert(values.end(), more.begin(), more.end()); }

/// The tensors in `bindings`, those of sequences one by one.
Exprs flatten(const Bindings& bindings) {
  Exprs tensors;
  for (const Binding& binding : bindings) {
    append(tensors, binding.is_sequence() ? binding.values : Exprs{as_tensor(binding)});
  }
  return tensors;
}

/// The branches of an If give sequences of different lengths.
struct LengthsDiffer : std::exception {};

Bindings lower_branches(OnnxNode& node, std::span<const GraphProto* const> graphs, bool packs_lists) {
  Bindings results[2];
  const auto lower_branch = [&](int i, Subgraph& target) {
    results[i] = node.scope().lower_nested(*graphs[i], {}, &target);
    for (size_t r = 0; r < results[i].size(); ++r) {
      Binding& result = results[i][r];
      Binding& first = results[0][r];
      if (result.is_sequence() && (packs_lists || result.kind == Binding::Kind::Pieces))
        result = PackedList::of(target.builder(), result).binding();
      node.needs(result.is_sequence() == first.is_sequence(), "whether each optional is empty");
      if (result.kind != first.kind || result.values.size() != first.values.size()) {
        node.needs(result.is_sequence(), "whether each optional is empty");
        throw LengthsDiffer();
      }
      first.packed_rank = common_rank(first.packed_rank, result.packed_rank);
    }
    return flatten(results[i]);
  };
  const Exprs outputs = build_if(
      node.input(0), [&](Subgraph& target) { return lower_branch(0, target); },
      [&](Subgraph& target) { return lower_branch(1, target); });
  auto output = outputs.begin();
  for (Binding& result : results[0]) {
    for (Expr& value : result.values) value = *output++;
  }
  return results[0];
}

Results branch(OnnxNode& node) {
  const Expr condition = node.input(0);
  const GraphProto* graphs[] = {&node.graph("then_branch"), &node.graph("else_branch")};
  for (const GraphProto* graph : graphs) {
    require(graph->outputs.size() == node.output_count(), "it has {} outputs, but a branch gives {}",
            node.output_count(), graph->outputs.size());
  }
  if (const std::optional<double> taken = condition.known_scalar()) {
    return node.scope().lower_nested(*graphs[*taken != 0 ? 0 : 1], {}, nullptr);
  }
  try {
    return lower_branches(node, graphs, false);
  } catch (const LengthsDiffer&) {
    return lower_branches(node, graphs, true);
  }
}

/// One copy of the body for each iteration, which keeps the shape of each tensor in a sequence known. Gives nothing
/// if the iterations are many, or their number depends on the run.
std::optional<Bindings> unroll(OnnxNode& node, const GraphProto& body, Bindings carried, int64_t most_copies) {
  const std::optional<double> trips = node.has(0) ? node.input(0).known_scalar() : INT64_MAX;
  Expr condition = node.has(1) ? node.input(1).as_scalar() : node.scalar(DType::Bool, 1);
  std::vector<Exprs> slices(body.outputs.size() - 1 - carried.size());
  for (int64_t i = 0;; ++i) {
    if (!trips || !condition.known_scalar() || i > most_copies) return std::nullopt;
    if (static_cast<double>(i) >= trips || condition.known_scalar() == 0) break;
    carried.insert(carried.begin(), {Binding(node.ints({i}).as_scalar()), Binding(condition)});
    const Bindings outputs = node.scope().lower_nested(body, body_inputs(body, carried), nullptr, format("{}/", i));
    condition = as_tensor(outputs[0]).as_scalar();
    carried.assign(outputs.begin() + 1, outputs.end() - std::ssize(slices));
    for (size_t s = 0; s < slices.size(); ++s) slices[s].push_back(as_tensor(outputs[1 + carried.size() + s]));
  }
  for (const Exprs& stacked : slices) {
    node.needs(!stacked.empty(), "the shape of each stacked output");
    carried.emplace_back(stack(stacked, 0));
  }
  return carried;
}

Results loop(OnnxNode& node) {
  const GraphProto& body = node.graph("body");
  Bindings carried;
  for (size_t i = 2; i < node.input_count(); ++i) carried.push_back(node.binding(i));
  require(body.outputs.size() > carried.size(), "its body gives {} values, but needs a condition and {} carried ones",
          body.outputs.size(), carried.size());
  if (std::ranges::any_of(carried, [](const Binding& value) { return value.kind != Binding::Kind::Tensor; })) {
    const bool has_optional = std::ranges::count(carried, Binding::Kind::Nothing, &Binding::kind) > 0;
    // A loop that may be endless is unrolled up to the limit of work, since its sequence would fill the memory.
    const bool may_be_endless = !node.has(0) || node.input(0).known_scalar() >= INT32_MAX;
    if (auto results = unroll(node, body, carried, has_optional || may_be_endless ? INT64_MAX : 256))
      return std::move(*results);
    node.needs(!has_optional, "the number of iterations of a loop that carries an empty optional");
  }
  return build_list_loop(node, body, carried);
}

Ints list_of(OnnxNode& node, std::string_view name, size_t count) {
  Ints values = node.integers(name, Ints(count));
  require(values.size() == count, "attribute '{}' must have {} entries, but is {}", name, count, values);
  return values;
}

/// Runs `body` on the states and one slice of each sequence, `length` times.
struct ScanLoop {
  const GraphProto& body;
  Ints axes;
  Ints reversed;

  Exprs build(const Scope& scope, const Exprs& states, const Exprs& sequences, Expr length) const {
    return build_loop(length.builder(), length, {}, states, [&](Subgraph& target, const Exprs& in) {
      Bindings inputs(in.begin() + 2, in.end());
      for (size_t i = 0; i < sequences.size(); ++i) {
        const Expr step = reversed[i] != 0 ? target.capture(length).as_scalar() - 1 - in[0] : in[0];
        inputs.emplace_back(target.capture(sequences[i]).gather(axes[i], step));
      }
      Exprs outputs{in[1]};
      append(outputs, as_tensors(scope.lower_nested(body, inputs, &target)));
      return outputs;
    });
  }
};

/// In opset 8 all inputs have a batch axis, and each sample is scanned on its own.
Exprs scan_batches(OnnxNode& node, const GraphProto& body, size_t state_count, size_t sequence_count) {
  const ScanLoop scan{body, Ints(sequence_count), list_of(node, "directions", sequence_count)};
  const Exprs inputs = node.inputs(1);
  const Expr lengths = node.optional(0);
  return build_loop(node.builder(), inputs.back().extent(0), {}, {}, [&](Subgraph& target, const Exprs& in) {
    Exprs sample;
    for (const Expr& input : inputs) sample.push_back(target.capture(input).gather(0, in[0]));
    const Expr longest = sample.back().extent(0);
    const Expr length = lengths ? target.capture(lengths).gather(0, in[0]) : longest;
    Exprs outputs =
        scan.build(node.scope().nested(body, &target), part(sample, 0, state_count), part(sample, state_count), length);
    for (size_t i = state_count; lengths && i < outputs.size(); ++i)
      outputs[i] = outputs[i].pad(0, 0, longest - length);
    outputs.insert(outputs.begin(), in[1]);
    return outputs;
  });
}

Results scan(OnnxNode& node) {
  const GraphProto& body = node.graph("body");
  const size_t first = node.opset() < 9 ? 1 : 0;
  const auto sequence_count = static_cast<size_t>(node.positive("num_scan_inputs"));
  require(first + sequence_count <= node.input_count(), "it has fewer inputs than num_scan_inputs");
  const size_t state_count = node.input_count() - first - sequence_count;
  if (node.opset() < 9) return scan_batches(node, body, state_count, sequence_count);

  const ScanLoop scan{body, list_of(node, "scan_input_axes", sequence_count),
                      list_of(node, "scan_input_directions", sequence_count)};
  const Exprs sequences = node.inputs(state_count);
  Exprs outputs =
      scan.build(node.scope(), part(node.inputs(), 0, state_count), sequences, sequences[0].extent(scan.axes[0]));
  const Ints axes = list_of(node, "scan_output_axes", outputs.size() - state_count);
  const Ints reversed = list_of(node, "scan_output_directions", axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    Expr& stacked = outputs[state_count + i];
    stacked = move_first_axis(node, reversed[i] != 0 ? stacked.flip(0) : stacked, axes[i]);
  }
  return outputs;
}

constexpr SourceOperator operators[] = {
    {"If", 1, branch},
    {"Loop", 1, loop},
    {"Scan", 8, scan},
};

}  // namespace

Family control_flow_operators() { return operators; }

}  // namespace plumb::onnx
