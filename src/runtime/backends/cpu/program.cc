#include "runtime/backends/cpu/program.h"

#include <algorithm>

#include "runtime/backends/cpu/steps/copy.h"
#include "runtime/core/convert.h"

namespace plumb::cpu {
namespace {

class CpuStepView final : public StepView {
 public:
  CpuStepView(const Schedule& schedule, const StepInfo& info, const RunContext& context)
      : schedule_(schedule), info_(info), context_(context) {}

  std::string_view backend() const override { return "cpu"; }
  const Graph& graph() const override { return *schedule_.graph; }
  const StepInfo& info() const override { return info_; }
  Tensor read(ValueId value) const override {
    return convert(read_view(context_, schedule_.views[value].value()), graph().type(value).dtype);
  }

 private:
  const Schedule& schedule_;
  const StepInfo& info_;
  const RunContext& context_;
};

class CpuProgram final : public Program {
 public:
  CpuProgram(Schedule schedule, const Kernels& kernels, ThreadPool& pool)
      : schedule_(std::move(schedule)), kernels_(kernels), pool_(pool), addresses_(schedule_.buffers.size()) {}

  size_t arena_bytes() const override {
    return schedule_.buffer_bytes + schedule_.scratch_per_thread * pool_.threads();
  }

  void run(const RunArguments& arguments) override {
    std::transform(schedule_.buffers.begin(), schedule_.buffers.end(), addresses_.begin(), [&](const Buffer& buffer) {
      if (buffer.kind == Buffer::Kind::Arena) return arguments.arena + buffer.index;
      if (buffer.kind == Buffer::Kind::Output) return arguments.outputs[buffer.index];
      // No action writes to these, but for the inputs that are caches.
      return const_cast<std::byte*>(buffer.kind == Buffer::Kind::Input ? arguments.inputs[buffer.index] : buffer.fixed);
    });
    const RunContext context{kernels_, pool_, addresses_.data(), arguments.arena + schedule_.buffer_bytes,
                             schedule_.scratch_per_thread};
    pool_.set_busy(true);
    const std::unique_ptr<ThreadPool, void (*)(ThreadPool*)> rest(&pool_,
                                                                  [](ThreadPool* pool) { pool->set_busy(false); });
    if (arguments.observer != nullptr) return run_observed(context, arguments);
    for (const Action& action : schedule_.actions) {
      arguments.check_cancellation();
      action(context);
    }
  }

 private:
  void run_observed(const RunContext& context, const RunArguments& arguments) {
    Observer& observer = *arguments.observer;
    if (!infos_complete_) complete_infos();
    size_t action = 0;
    for (const Schedule::Step& step : schedule_.steps) {
      const CpuStepView view(schedule_, step.info, context);
      arguments.check_cancellation();
      observer.before_step(view);
      for (; action < step.end_action; ++action) schedule_.actions[action](context);
      observer.after_step(view);
    }
  }

  void complete_infos() {
    for (Schedule::Step& step : schedule_.steps) complete_step_info(*schedule_.graph, step.info);
    infos_complete_ = true;
  }

  Schedule schedule_;
  const Kernels& kernels_;
  ThreadPool& pool_;
  std::vector<std::byte*> addresses_;
  bool infos_complete_ = false;
};

}  // namespace

std::unique_ptr<Program> make_program(Schedule schedule, const Kernels& kernels, ThreadPool& pool) {
  return std::make_unique<CpuProgram>(std::move(schedule), kernels, pool);
}

}  // namespace plumb::cpu
