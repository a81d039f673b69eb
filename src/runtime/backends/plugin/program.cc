#include "runtime/backends/plugin/program.h"

#include "runtime/core/check.h"
#include "runtime/core/memory.h"
#include "runtime/plan/memory_plan.h"
#include "runtime/plan/step_trace.h"

namespace plumb::plugin {
namespace {

size_t bytes_of(const Type& type) { return checked_byte_size(type.dtype, type.shape.value_or(Shape())); }

class PluginProgram final : public Program, private StepView {
 public:
  PluginProgram(GraphPtr graph, std::vector<Step> steps, const plumb_plugin_backend& table, const Trace& trace)
      : graph_(std::move(graph)),
        steps_(std::move(steps)),
        table_(table),
        trace_(trace),
        addresses_(graph_->value_count()),
        buffers_(graph_->value_count()) {
    place_tensors();
  }

  size_t arena_bytes() const override { return memory_.bytes; }

  void run(const RunArguments& arguments) override {
    for (size_t i = 0; i < in_arena_.size(); ++i) addresses_[in_arena_[i]] = arguments.arena + memory_.offsets[i];
    // A plugin gets the inputs as const again.
    for (size_t i = 0; i < arguments.inputs.size(); ++i)
      addresses_[graph_->inputs()[i]] = const_cast<std::byte*>(arguments.inputs[i]);
    for (size_t i = 0; i < arguments.outputs.size(); ++i) addresses_[graph_->outputs()[i]] = arguments.outputs[i];
    StepTracer tracer(trace_, arguments.observer);
    Observer* observer = tracer.if_tracing();
    for (const Step& step : steps_) {
      current_ = &step;
      if (observer != nullptr) observer->before_step(*this);
      run_step(step);
      if (observer != nullptr) observer->after_step(*this);
    }
  }

 private:
  std::string_view backend() const override { return table_.name; }
  const Graph& graph() const override { return *graph_; }
  const StepInfo& info() const override { return current_->info; }
  Tensor read(ValueId value) const override {
    const Type& type = graph_->type(value);
    return Tensor::from_bytes(type.dtype, type.shape.value_or(Shape()), {addresses_[value], bytes_of(type)});
  }

  void place_tensors() {
    constexpr int unplaced = -1;
    constexpr int with_caller = -2;
    std::vector<int> block_of(graph_->value_count(), unplaced);
    for (const ValueId output : graph_->outputs()) block_of[output] = with_caller;
    std::vector<Lifetime> blocks;
    for (int i = 0; i < std::ssize(steps_); ++i) {
      for (const ValueId input : steps_[i].info.inputs) {
        if (block_of[input] >= 0) blocks[block_of[input]].last = i;
      }
      for (const ValueId output : steps_[i].info.outputs) {
        if (block_of[output] == with_caller) continue;
        block_of[output] = static_cast<int>(blocks.size());
        blocks.push_back({bytes_of(graph_->type(output)), i, i});
        in_arena_.push_back(output);
      }
    }
    memory_ = plan_memory(blocks, memory_alignment);
  }

  void run_step(const Step& step) {
    void** next = buffers_.data();
    for (const ValueId input : step.info.inputs) *next++ = addresses_[input];
    void** const outputs = next;
    for (const ValueId output : step.info.outputs) *next++ = addresses_[output];
    if (const char* reason = table_.run(step.compiled.get(), buffers_.data(), outputs)) {
      fail(ErrorCode::Device, "backend '{}' fails to run '{}': {}", table_.name, name_of_step(*graph_, step.info),
           reason);
    }
  }

  GraphPtr graph_;
  std::vector<Step> steps_;
  const plumb_plugin_backend& table_;
  const Trace& trace_;
  ValueIds in_arena_;  ///< In the order of `memory_.offsets`.
  MemoryPlan memory_;
  std::vector<std::byte*> addresses_;  ///< By value.
  std::vector<void*> buffers_;         ///< One step's inputs, and then its outputs.
  const Step* current_ = nullptr;
};

}  // namespace

std::unique_ptr<Program> make_program(GraphPtr graph, std::vector<Step> steps, const plumb_plugin_backend& table,
                                      const Trace& trace) {
  return std::make_unique<PluginProgram>(std::move(graph), std::move(steps), table, trace);
}

}  // namespace plumb::plugin
