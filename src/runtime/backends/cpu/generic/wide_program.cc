#include "runtime/backends/cpu/generic/wide_program.h"

#include "runtime/core/check.h"
#include "runtime/core/convert.h"

namespace plumb::cpu {
namespace {

class Translator final : public Observer, StepView {
 public:
  Translator(const WideGraph& wide, Observer& observer) : wide_(wide), observer_(observer) {}

  void before_step(const StepView& step) override {
    step_ = &step;
    info_ = {.kernel = step.info().kernel, .flops = step.info().flops};
    for (const NodeId node : step.info().nodes) {
      if (wide_.original_nodes[node] != no_node) info_.nodes.push_back(wide_.original_nodes[node]);
    }
    if (!info_.nodes.empty()) {
      for (const ValueId input : step.info().inputs) info_.inputs.push_back(wide_.original_values[input]);
      for (const ValueId output : step.info().outputs) info_.outputs.push_back(wide_.original_values[output]);
    }
    observer_.before_step(*this);
  }

  void after_step(const StepView& step) override {
    step_ = &step;
    observer_.after_step(*this);
  }

 private:
  std::string_view backend() const override { return step_->backend(); }
  const Graph& graph() const override { return *wide_.original; }
  const StepInfo& info() const override { return info_; }

  Tensor read(ValueId value) const override {
    for (const ValueIds* values : {&step_->info().outputs, &step_->info().inputs}) {
      for (const ValueId form : *values) {
        if (wide_.original_values[form] == value) return convert(step_->read(form), graph().type(value).dtype);
      }
    }
    fail(ErrorCode::Internal, "value {} is no input or output of this step", value);
  }

  const WideGraph& wide_;
  Observer& observer_;
  const StepView* step_ = nullptr;
  StepInfo info_;
};

class WideProgram final : public Program {
 public:
  WideProgram(WideGraph wide, std::unique_ptr<Program> program)
      : wide_(std::move(wide)), program_(std::move(program)) {}

  size_t arena_bytes() const override { return program_->arena_bytes(); }

  void run(const RunArguments& arguments) override {
    if (arguments.observer == nullptr) return program_->run(arguments);
    Translator translator(wide_, *arguments.observer);
    RunArguments translated = arguments;
    translated.observer = &translator;
    program_->run(translated);
  }

 private:
  WideGraph wide_;
  std::unique_ptr<Program> program_;
};

}  // namespace

std::unique_ptr<Program> as_original(WideGraph wide, std::unique_ptr<Program> program) {
  return std::make_unique<WideProgram>(std::move(wide), std::move(program));
}

}  // namespace plumb::cpu
