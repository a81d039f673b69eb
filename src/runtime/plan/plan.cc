#include "runtime/plan/plan.h"

#include <algorithm>

#include "runtime/core/build_parts.h"
#include "runtime/core/memory.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/plan/memory_plan.h"
#include "runtime/plan/step_trace.h"

namespace plumb {
namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  const std::less<> before;
  return before(a.bytes(), b.bytes() + b.byte_size()) && before(b.bytes(), a.bytes() + a.byte_size());
}

/// Spells out in plain operators what `backend` would refuse whole, so that it need not fall back.
Graph decomposed_for(const Backend& backend, Graph bound) {
  const auto is_refused = [&](const Node& node) {
    return node.op.as<BlockMatMul>() != nullptr && backend.refusal(bound, node);
  };
  if (!has_part(BlockMatMul::name) || std::ranges::none_of(bound.nodes(), is_refused)) return bound;
  Graph result;
  ValueMap map(bound, result);
  Builder builder(result);
  for (const ValueId input : bound.inputs()) map.copy_as_input(input);
  for (const Node& node : bound.nodes()) {
    builder.set_origin(node.origin);
    is_refused(node) ? map.set(node.outputs[0], BlockMatMul::decompose(builder, map.get(node.inputs)))
                     : map.copy_node(node);
  }
  map.copy_outputs();
  return result;
}

}  // namespace

Plan::Plan(Graph bound, Backends backends, const PinnedNames& pinned, Placement& placement)
    : graph_(std::make_shared<Graph>(decomposed_for(*backends.front(), std::move(bound)))) {
  const std::vector<Partition> partitions = partition_graph(graph_, backends, pinned, placement);
  const std::vector<Location> locations = place_values(partitions);
  size_t largest_program = 0;
  for (const Partition& partition : partitions) {
    Stage& stage = stages_.emplace_back();
    stage.backend = partition.backend;
    stage.program = partition.backend->compile(partition.graph);
    for (const ValueId input : partition.inputs) stage.inputs.push_back(locations[input]);
    for (const ValueId output : partition.outputs) stage.outputs.push_back(locations[output]);
    stage.input_addresses.resize(stage.inputs.size());
    stage.output_addresses.resize(stage.outputs.size());
    largest_program = std::max(largest_program, stage.program->arena_bytes());
  }
  for (const ValueId output : graph_->outputs()) results_.push_back(locations[output]);
  arena_bytes_ = shared_bytes_ + largest_program;
}

std::vector<Plan::Location> Plan::place_values(const std::vector<Partition>& partitions) {
  using Kind = Location::Kind;
  std::vector<Location> locations(graph_->value_count());
  for (size_t i = 0; i < graph_->inputs().size(); ++i) locations[graph_->inputs()[i]] = {Kind::Input, i};
  for (size_t i = 0; i < graph_->outputs().size(); ++i) {
    const ValueId output = graph_->outputs()[i];
    if (locations[output].kind != Kind::None) continue;
    if (const Constant* constant = graph_->constant(output)) {
      locations[output] = {Kind::Constant, constant_results_.size()};
      constant_results_.push_back(constant->tensor());
    } else {
      locations[output] = {Kind::Output, i};
    }
  }

  std::vector<Lifetime> blocks;
  for (int stage = 0; stage < std::ssize(partitions); ++stage) {
    for (const ValueId input : partitions[stage].inputs) {
      if (locations[input].kind == Kind::Arena) blocks[locations[input].index].last = stage;
    }
    for (const ValueId output : partitions[stage].outputs) {
      if (locations[output].kind != Kind::None) continue;
      locations[output] = {Kind::Arena, blocks.size()};
      blocks.push_back({checked_byte_size(graph_->type(output).dtype, *graph_->type(output).shape), stage, stage});
    }
  }
  const MemoryPlan memory = plan_memory(blocks, memory_alignment);
  for (Location& location : locations) {
    if (location.kind == Kind::Arena) location.index = memory.offsets[location.index];
  }
  shared_bytes_ = memory.bytes;
  return locations;
}

void Plan::provide_output(size_t i, std::span<const Tensor> inputs, std::span<Tensor> outputs) const {
  const Type& type = graph_->type(graph_->outputs()[i]);
  Tensor& output = outputs[i];
  const auto overlaps = [&](const Tensor& other) { return overlap(output, other); };
  const bool fits = output && !output.is_read_only() && output.dtype() == type.dtype && output.shape() == *type.shape &&
                    std::none_of(inputs.begin(), inputs.end(), overlaps) &&
                    std::none_of(outputs.data(), &output, overlaps);
  if (!fits) output = Tensor::uninitialized(type.dtype, *type.shape);
}

const Tensor& Plan::result(size_t i, std::span<const Tensor> inputs, std::span<const Tensor> outputs) const {
  const auto [kind, index] = results_[i];
  return kind == Location::Kind::Input      ? inputs[index]
         : kind == Location::Kind::Constant ? constant_results_[index]
                                            : outputs[index];
}

void Plan::run(std::span<const Tensor> inputs, std::span<Tensor> outputs, std::byte* arena, Observer* observer,
               const Cancellation& cancellation) {
  cancellation.check();
  for (size_t i = 0; i < outputs.size(); ++i) provide_output(i, inputs, outputs);
  run_stages(inputs, outputs, arena, observer, cancellation);
  // An output that is an input, a constant or another output gets its own copy.
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& held = result(i, inputs, outputs);
    if (&held != &outputs[i]) std::copy_n(held.bytes(), held.byte_size(), outputs[i].bytes());
  }
}

void Plan::compute(std::span<const Tensor> inputs, std::span<Tensor> outputs, std::byte* arena, Observer* observer,
                   const Cancellation& cancellation) {
  cancellation.check();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (&result(i, inputs, outputs) == &outputs[i]) provide_output(i, inputs, outputs);
  }
  run_stages(inputs, outputs, arena, observer, cancellation);
}

void Plan::run_stages(std::span<const Tensor> inputs, std::span<Tensor> outputs, std::byte* arena, Observer* observer,
                      const Cancellation& cancellation) {
  const auto writable = [&](const Location& at) {
    return at.kind == Location::Kind::Output ? outputs[at.index].bytes() : arena + at.index;
  };
  const auto readable = [&](const Location& at) -> const std::byte* {
    if (at.kind == Location::Kind::Input) return inputs[at.index].bytes();
    return at.kind == Location::Kind::Constant ? std::as_const(constant_results_[at.index]).bytes() : writable(at);
  };
  for (Stage& stage : stages_) {
    std::transform(stage.inputs.begin(), stage.inputs.end(), stage.input_addresses.begin(), readable);
    std::transform(stage.outputs.begin(), stage.outputs.end(), stage.output_addresses.begin(), writable);
    // A device times its own steps, which an observer would force into separate submits.
    StepTracer tracer(stage.backend->trace(), observer);
    stage.program->run({stage.input_addresses, stage.output_addresses, arena + shared_bytes_,
                        stage.backend->on_host() ? tracer.if_tracing() : observer, &cancellation});
    cancellation.check();
  }
}

}  // namespace plumb
