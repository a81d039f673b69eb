#include "runtime/backends/cpu/lowering.h"

#include <algorithm>

#include "runtime/backends/cpu/generic/convert.h"
#include "runtime/backends/cpu/generic/map.h"
#include "runtime/core/check.h"
#include "runtime/core/memory.h"

namespace plumb::cpu {
namespace {

View dense_view(Ref start, const Type& type) { return View::dense(start, type.dtype, *type.shape); }

}  // namespace

Lowering::Lowering(GraphPtr partition, const Kernels& kernels, const ThreadPool& pool, bool in_fp16)
    : StepPlanner(*partition),
      kernels_(kernels),
      threads_(pool.threads()),
      shares_(pool.threads() * pool.shares_per_thread()),
      in_fp16_(in_fp16 && kernels.half != nullptr),
      storage_types_(storage_types(*partition, in_fp16_)) {
  schedule_.graph = std::move(partition);
  schedule_.buffers.emplace_back();
  for (size_t i = 0; i < graph().inputs().size(); ++i) {
    const ValueId input = graph().inputs()[i];
    set_input(input, dense_view(add_outside({Buffer::Kind::Input, i}), graph().type(input)));
  }
  for (size_t i = 0; i < graph().outputs().size(); ++i) {
    const ValueId output = graph().outputs()[i];
    set_output(output, dense_view(add_outside({Buffer::Kind::Output, i}), graph().type(output)));
  }
}

Schedule Lowering::run(void (*lower)(Lowering&, const Node&), const Trace& trace) {
  lower_nodes([&](const Node& node) { lower(*this, *(node_ = &node)); });
  const MemoryPlan memory = plan_memory(lifetimes(), memory_alignment);
  schedule_.buffers.resize(lifetimes().size(), {Buffer::Kind::Arena});
  for (size_t i = 0; i < schedule_.buffers.size(); ++i) {
    if (schedule_.buffers[i].kind == Buffer::Kind::Arena) schedule_.buffers[i].index = memory.offsets[i];
  }
  if (trace) trace_arena(trace, [&](int buffer) { return Place{0, memory.offsets[buffer]}; });
  schedule_.buffer_bytes = memory.bytes;
  schedule_.views = std::move(views());
  return std::move(schedule_);
}

void Lowering::copy(const View& from, const View& to) { emit_convert(*this, from, to); }

void Lowering::end_step(StepInfo step) {
  const size_t first_action = schedule_.steps.empty() ? 0 : schedule_.steps.back().end_action;
  if (step.kernel.empty()) step.kernel = first_action == schedule_.actions.size() ? "view" : "copy";
  schedule_.steps.push_back({std::move(step), schedule_.actions.size()});
}

Ref Lowering::add_outside(Buffer buffer) {
  const Ref start = add_buffer(0);
  schedule_.buffers.resize(start.buffer, {Buffer::Kind::Arena});
  schedule_.buffers.push_back(buffer);
  return start;
}

DType Lowering::type_in(const Node& node, ValueId value) const {
  const DType own = graph().type(value).dtype;
  if (own != graph().type(node.outputs[0]).dtype) return own;
  const DType computed = storage_types_[node.outputs[0]];
  return computed == DType::Float16 && reads_in_float32(node, value) ? DType::Float32 : computed;
}

bool Lowering::may_absorb(const Node& node) const {
  return node.inputs[0] == no_value || type_in(node, node.inputs[0]) == type_in(*node_, node.inputs[0]);
}

Tensor Lowering::elements(ValueId constant) const {
  return constant == no_value ? Tensor() : as_operand(constant, graph().constant(constant)->tensor());
}

Tensor Lowering::as_operand(ValueId value, Tensor own) const {
  if (type_in(*node_, value) == own.dtype()) return own;
  Tensor converted = Tensor::uninitialized(type_in(*node_, value), own.shape());
  convert_run(kernels_, own.dtype(), own.bytes(), converted.dtype(), converted.bytes(), own.size());
  return converted;
}

View Lowering::place_constant(ValueId value) {
  const Tensor* plain = graph().constant(value)->plain();
  const DType dtype = type_in(*node_, value);
  const Ref start = plain != nullptr && plain->dtype() == dtype
                        ? add_outside({Buffer::Kind::Fixed, 0, plain->bytes()})
                        : derived(value, "plain", [&] { return elements(value); });
  return View::dense(start, dtype, shape(value));
}

View Lowering::hold(Tensor tensor) {
  const Tensor& held = schedule_.owned.emplace_back(std::move(tensor));
  return dense_view(add_outside({Buffer::Kind::Fixed, 0, held.bytes()}), Type::of(held));
}

Ref Lowering::derived(ValueId constant, const std::string& key, const std::function<Tensor()>& make) {
  const std::string typed_key = format("{} of {}", key, type_in(*node_, constant));
  return add_outside({Buffer::Kind::Fixed, 0, graph().constant(constant)->derived(typed_key, make).bytes()});
}

void Lowering::reserve_scratch(int64_t floats) {
  // Whole pages, so that no core's prefetcher pulls in another's lines.
  const auto bytes = static_cast<int64_t>(checked_byte_size(DType::Float32, {threads_, floats})) / threads_;
  schedule_.scratch_per_thread = std::max<size_t>(schedule_.scratch_per_thread, round_up(bytes, 4096));
}

int Lowering::threads_for(double cycles) const {
  // About what it takes to hand a task to a spinning worker and to wait for it, several times over.
  constexpr double least_cycles_per_thread = 3000;
  return static_cast<int>(std::clamp(cycles / least_cycles_per_thread, 1.0, static_cast<double>(shares_)));
}

}  // namespace plumb::cpu
