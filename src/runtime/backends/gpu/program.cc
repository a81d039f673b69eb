#include "runtime/backends/gpu/program.h"

#include <cstring>

#include "runtime/backends/gpu/caches.h"
#include "runtime/backends/gpu/host_copy.h"
#include "runtime/backends/gpu/submits.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/ops/cache.h"
#include "runtime/plan/step_planner.h"
#include "runtime/plan/step_trace.h"

namespace plumb::gpu {
namespace {

/// A tensor that crosses between the host and the device on each run.
struct Transfer {
  std::string name;
  DType dtype = DType::Int32;
  int64_t count = 1;
  Region on_device;
  Region mapped;  ///< The same, unless it passes through the staging block.

  size_t bytes() const { return count * size_of(device_type(dtype)); }
  Mapping map(Access access) const { return {mapped, bytes(), access}; }
  Trace::Numbers numbers() const {
    return {{"block", on_device.block->number}, {"offset", on_device.offset}, {"size", bytes()}};
  }
};

class GpuStepView final : public StepView {
 public:
  GpuStepView(std::string_view backend, const Schedule& schedule, const StepInfo& info, DeviceMemory& memory)
      : backend_(backend), schedule_(schedule), info_(info), memory_(memory) {}

  std::string_view backend() const override { return backend_; }
  const Graph& graph() const override { return *schedule_.graph; }
  const StepInfo& info() const override { return info_; }

  Tensor read(ValueId value) const override {
    const View& view = schedule_.views[value].value();
    Tensor elements = Tensor::uninitialized(view.dtype, view.shape);
    if (elements.size() > 0) {
      std::vector<std::byte> buffer(schedule_.buffer_bytes[view.start.buffer]);
      memory_.read(schedule_.buffers[view.start.buffer], buffer);
      copy_on_host(buffer.data(), view, elements.bytes(), View::dense({}, view.dtype, view.shape));
    }
    return convert(elements, graph().type(value).dtype);
  }

 private:
  std::string_view backend_;
  const Schedule& schedule_;
  const StepInfo& info_;
  DeviceMemory& memory_;
};

class GpuProgram final : public Program {
 public:
  GpuProgram(Schedule schedule, const Backend& backend, Device& device, DeviceMemory& memory)
      : schedule_(std::move(schedule)), backend_(backend), trace_(backend.trace()), device_(device), memory_(memory) {
    const Graph& graph = *schedule_.graph;
    for (size_t i = 0; i < graph.inputs().size(); ++i)
      inputs_.push_back(transfer(graph.inputs()[i], schedule_.inputs[i]));
    for (size_t i = 0; i < graph.outputs().size(); ++i)
      outputs_.push_back(transfer(graph.outputs()[i], schedule_.outputs[i]));
    add_cache_transfers();
    for (const Schedule::Check& check : schedule_.checks) {
      checks_.push_back({"(check)", DType::Int32, 1, schedule_.buffers[check.buffer], schedule_.buffers[check.buffer]});
    }
    if (memory.needs_staging(Access::Write)) staged_.push_back(&inputs_);
    if (memory.needs_staging(Access::Read)) staged_.insert(staged_.end(), {&checks_, &outputs_});
    if (!staged_.empty()) place_in_staging();
    whole_ = record({uploads_, schedule_.dispatches, downloads_});
    trace_staging("allocate");
  }
  ~GpuProgram() override { trace_staging("free"); }

  size_t arena_bytes() const override { return 0; }

  void run(const RunArguments& arguments) override {
    refresh_caches(schedule_, arguments.inputs, memory_);
    upload(arguments.inputs);
    if (arguments.observer != nullptr) {
      run_observed(*arguments.observer);
    } else {
      execute(*whole_, 0);
    }
    download(arguments.outputs);
    update_host_caches(schedule_, arguments.inputs, cache_results_, memory_);
  }

 private:
  Transfer transfer(ValueId value, int buffer) const {
    const Type& type = schedule_.graph->type(value);
    return {name_of_value(*schedule_.graph, value), type.dtype, element_count(*type.shape), schedule_.buffers[buffer],
            schedule_.buffers[buffer]};
  }

  /// A cache is not uploaded, and its new steps come back after the outputs.
  void add_cache_transfers() {
    for (const auto& [value, cache] : schedule_.caches) inputs_[cache.position].count = 0;
    for (const auto& [update, buffers] : schedule_.cache_writes) {
      const std::array values = {update->inputs[CacheUpdate::K], update->inputs[CacheUpdate::V], update->outputs[0]};
      for (size_t i = 0; i < values.size(); ++i) {
        const Type& type = schedule_.graph->type(values[i]);
        outputs_.push_back(transfer(values[i], buffers[i]));
        cache_results_.push_back(Tensor::uninitialized(type.dtype, *type.shape));
      }
    }
  }

  std::unique_ptr<Recording> record(Commands commands) const {
    commands.timed = static_cast<bool>(trace_);
    commands.work_per_submit = work_per_submit(device_.facts().kind);
    return device_.record(commands);
  }

  void place_in_staging() {
    size_t end = 0;
    for (std::vector<Transfer>* list : staged_) {
      for (Transfer& item : *list) {
        item.mapped.offset = end;
        end += round_up(static_cast<int64_t>(item.bytes()), block_alignment);
      }
    }
    const BlockPtr staging = memory_.staging(end);
    for (std::vector<Transfer>* list : staged_) {
      for (Transfer& item : *list) {
        item.mapped.block = staging;
        if (item.count == 0) continue;
        Block* near = staging->block.get();
        Block* far = item.on_device.block->block.get();
        if (list != &outputs_) uploads_.push_back({near, item.mapped.offset, far, item.on_device.offset, item.bytes()});
        if (list != &inputs_)
          downloads_.push_back({far, item.on_device.offset, near, item.mapped.offset, item.bytes()});
      }
    }
  }

  void trace_staging(const char* kind) const {
    if (!trace_) return;
    for (const std::vector<Transfer>* list : staged_) {
      for (const Transfer& item : *list) {
        trace_.instant(kind, item.name, {{"allocator", "staging"}},
                       {{"block", item.mapped.block->number}, {"offset", item.mapped.offset}, {"size", item.bytes()}});
      }
    }
  }

  void upload(std::span<const std::byte* const> inputs) {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const Transfer& input = inputs_[i];
      if (input.count == 0) continue;
      const double start = Trace::now_us();
      convert_for_device(input.dtype, inputs[i], input.map(Access::Write).address(), input.count);
      if (trace_) trace_.span(start, "upload", input.name, {}, input.numbers());
    }
    for (const Transfer& check : checks_) std::memset(check.map(Access::Write).address(), 0, check.bytes());
  }

  void download(std::span<std::byte* const> outputs) {
    for (size_t i = 0; i < checks_.size(); ++i) {
      if (*checks_[i].map(Access::Read).address() != std::byte{0})
        fail(ErrorCode::InvalidArgument, "{}", schedule_.checks[i].message);
    }
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Transfer& output = outputs_[i];
      if (output.count == 0) continue;
      const double start = Trace::now_us();
      std::byte* target = i < outputs.size() ? outputs[i] : cache_results_[i - outputs.size()].bytes();
      convert_from_device(output.map(Access::Read).address(), output.dtype, target, output.count);
      if (trace_) trace_.span(start, "download", output.name, {}, output.numbers());
    }
  }

  void execute(Recording& recording, size_t first_dispatch) {
    const double start = Trace::now_us();
    recording.submit();
    if (!trace_) return recording.wait();
    trace_.span(start, "submit", "");
    const double submitted = Trace::now_us();
    recording.wait();
    trace_.span(submitted, "wait", "");
    trace_dispatches(recording.times(), first_dispatch, start);
  }

  /// The device's clock is its own, so its first dispatch is shown as starting with the submit.
  void trace_dispatches(const std::vector<DeviceTime>& times, size_t dispatch, double start) const {
    auto step = schedule_.steps.begin();
    for (const DeviceTime& time : times) {
      while (step->end_dispatch <= dispatch) ++step;
      const Dispatch& work = schedule_.dispatches[dispatch++];
      const StepInfo& info = step->info;
      trace_.add({info.kernel == "copy" ? "repack" : "dispatch",
                  name_of_step(*schedule_.graph, info),
                  {},
                  start + time.start,
                  time.end - time.start,
                  true,
                  {{"kernel", std::string(work.variant.code->name)},
                   {"tensor", name_of_value(*schedule_.graph, info.outputs.front())}},
                  {{"groups", work.groups}}});
    }
  }

  /// The same dispatches on the same memory, a step at a time.
  void run_observed(Observer& observer) {
    if (by_step_.empty()) record_steps();
    if (!uploads_.empty()) execute(*device_.record({.uploads = uploads_}), 0);
    for (size_t i = 0; i < by_step_.size(); ++i) {
      const GpuStepView view(backend_.name(), schedule_, schedule_.steps[i].info, memory_);
      observer.before_step(view);
      if (by_step_[i]) execute(*by_step_[i], i == 0 ? 0 : schedule_.steps[i - 1].end_dispatch);
      observer.after_step(view);
    }
    if (!downloads_.empty()) execute(*device_.record({.downloads = downloads_}), 0);
  }

  void record_steps() {
    std::vector<std::unique_ptr<Recording>> recordings;
    size_t first = 0;
    for (Schedule::Step& step : schedule_.steps) {
      complete_step_info(*schedule_.graph, step.info);
      const auto dispatches = std::span(schedule_.dispatches).subspan(first, step.end_dispatch - first);
      recordings.push_back(dispatches.empty() ? nullptr : record({.dispatches = dispatches}));
      first = step.end_dispatch;
    }
    by_step_ = std::move(recordings);
  }

  Schedule schedule_;
  const Backend& backend_;
  const Trace& trace_;
  Device& device_;
  DeviceMemory& memory_;
  std::vector<Transfer> inputs_;
  std::vector<Transfer> outputs_;
  std::vector<Transfer> checks_;
  std::vector<Tensor> cache_results_;
  std::vector<std::vector<Transfer>*> staged_;
  std::vector<BlockCopy> uploads_;
  std::vector<BlockCopy> downloads_;
  std::unique_ptr<Recording> whole_;
  std::vector<std::unique_ptr<Recording>> by_step_;
};

}  // namespace

std::unique_ptr<Program> make_program(Schedule schedule, const Backend& backend, Device& device, DeviceMemory& memory) {
  return std::make_unique<GpuProgram>(std::move(schedule), backend, device, memory);
}

}  // namespace plumb::gpu
