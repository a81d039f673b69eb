#include "runtime/backends/plugin/plugin_backend.h"

#include <algorithm>
#include <utility>

#include "runtime/backends/plugin/program.h"
#include "runtime/backends/plugin/saved_steps.h"
#include "runtime/backends/plugin/views.h"
#include "runtime/core/check.h"
#include "runtime/ops/flops.h"
#include "runtime/plan/step_trace.h"

namespace plumb::plugin {
namespace {

constexpr int most_devices = 1024;

/// The nodes from `first` up to `end` as one step. `uses` counts each value's readers, and loses those in the step.
StepInfo describe_step(const Graph& graph, NodeId first, NodeId end, std::vector<int>& uses) {
  StepInfo info;
  for (NodeId id = first; id < end; ++id) {
    const Node& node = graph.node(id);
    info.nodes.push_back(id);
    info.flops += count_flops(graph, node);
    for (const ValueId input : node.inputs) {
      if (input == no_value || graph.constant(input) != nullptr) continue;
      --uses[input];
      const bool listed = std::find(info.inputs.begin(), info.inputs.end(), input) != info.inputs.end();
      if (graph.value(input).producer < first && !listed) info.inputs.push_back(input);
    }
  }
  for (const NodeId id : info.nodes) {
    for (const ValueId output : graph.node(id).outputs) {
      if (uses[output] > 0) info.outputs.push_back(output);
    }
  }
  return info;
}

class PluginBackend final : public Backend {
 public:
  PluginBackend(const plumb_plugin_backend& table, const SessionOptions& options)
      : table_(table),
        float16_(table.has_float16 != 0 && options.precision == Precision::Float16),
        on_warning_(options.on_warning) {
    const plumb_plugin_options given{sizeof given, options.device, options.threads, float16_ ? 1 : 0};
    if (const char* reason = table_.create(&given, &instance_))
      fail(ErrorCode::Device, "backend '{}' fails to start: {}", table_.name, reason);
  }
  PluginBackend(const PluginBackend&) = delete;
  PluginBackend& operator=(const PluginBackend&) = delete;
  ~PluginBackend() override { table_.destroy(instance_); }

  std::string_view name() const override { return table_.name; }

  std::optional<std::string> refusal(const Graph& graph, const Node& node) const override {
    GraphViews views(graph, GraphViews::Weights::Hidden);
    if (const char* reason = table_.refusal(instance_, views.node(node))) return reason;
    return std::nullopt;
  }

  std::unique_ptr<Program> compile(GraphPtr partition) override {
    std::vector<Step> steps;
    for (StepInfo& info : cut_into_steps(*partition)) {
      Handle compiled = make_step(*partition, info);
      steps.push_back({std::move(info), std::move(compiled)});
    }
    return make_program(std::move(partition), std::move(steps), table_, trace());
  }

  bool start_blob() override {
    is_saving_ = table_.save != nullptr;
    return is_saving_;
  }
  std::vector<std::byte> finish_blob() override { return std::move(new_blob_); }

  std::optional<std::string> use_blob(const SharedBytes& blob) override {
    if (table_.load == nullptr) return "this build of its plugin loads nothing";
    saved_ = read_steps(blob.bytes);
    if (!saved_) return "it is not laid out as a plugin's";
    blob_owner_ = blob.owner;
    return std::nullopt;
  }

 private:
  std::vector<StepInfo> cut_into_steps(const Graph& graph) const {
    std::vector<int> uses = count_uses(graph);
    GraphViews views(graph, GraphViews::Weights::Hidden);
    std::vector<const plumb_plugin_node*> nodes;
    for (const Node& node : graph.nodes()) nodes.push_back(views.node(node));
    for (ValueId value = 0; value < graph.value_count(); ++value) views.tensor(value)->readers = uses[value];
    std::vector<StepInfo> steps;
    for (NodeId first = 0; first < graph.node_count();) {
      const size_t left = nodes.size() - first;
      const size_t count = table_.step_size != nullptr ? table_.step_size(instance_, &nodes[first], left) : left;
      if (count == 0 || count > left)
        fail(ErrorCode::Device, "backend '{}' asks for a step of {} nodes, of {}", table_.name, count, left);
      const NodeId end = first + static_cast<NodeId>(count);
      steps.push_back(describe_step(graph, first, end, uses));
      steps.back().kernel = format("{}.{}", table_.name, graph.node(first).op.name());
      first = end;
    }
    return steps;
  }

  Handle make_step(const Graph& graph, const StepInfo& info) {
    const double start_us = Trace::now_us();
    void* step = nullptr;
    const bool loaded = saved_ && load_step(graph, info, step);
    if (!loaded) {
      GraphViews views(graph, GraphViews::Weights::Unpacked);
      check(table_.compile(instance_, views.step(info.nodes, info.inputs, info.outputs), &step), "compile", graph,
            info);
    }
    Handle handle(step, table_.release);
    if (is_saving_) save_step(graph, info, step);
    if (trace()) {
      trace().span(start_us, "compile", name_of_step(graph, info), {{"from", loaded ? "artifact" : "graph"}});
    }
    return handle;
  }

  bool load_step(const Graph& graph, const StepInfo& info, void*& step) {
    const auto found = saved_->find(step_key(graph, info, float16_));
    const char* reason = "it was stored for other shapes or options";
    GraphViews views(graph, GraphViews::Weights::Hidden);
    if (found != saved_->end()) {
      reason = table_.load(instance_, views.step(info.nodes, info.inputs, info.outputs), found->second.data(),
                           found->second.size(), &step);
    }
    if (reason != nullptr && on_warning_) {
      std::exchange(on_warning_, nullptr)(
          format("backend '{}' compiles '{}' anew, in spite of the artifact: {}; `plumb compile -b {}` renews it",
                 table_.name, name_of_step(graph, info), reason, table_.name));
    }
    return reason == nullptr;
  }

  void save_step(const Graph& graph, const StepInfo& info, void* step) {
    const void* bytes = nullptr;
    size_t size = 0;
    check(table_.save(step, &bytes, &size), "save", graph, info);
    append_step(new_blob_, step_key(graph, info, float16_), {static_cast<const std::byte*>(bytes), size});
  }

  void check(const char* reason, std::string_view action, const Graph& graph, const StepInfo& info) const {
    if (reason == nullptr) return;
    fail(ErrorCode::Device, "backend '{}' fails to {} '{}': {}", table_.name, action, name_of_step(graph, info),
         reason);
  }

  plumb_plugin_backend table_;
  bool float16_;
  std::function<void(const std::string&)> on_warning_;  ///< Null after its one warning.
  void* instance_ = nullptr;
  bool is_saving_ = false;
  std::vector<std::byte> new_blob_;
  std::optional<SavedSteps> saved_;
  std::shared_ptr<const void> blob_owner_;
};

}  // namespace

std::optional<std::string> absence(const plumb_plugin_backend& table) {
  if (const char* reason = table.absence != nullptr ? table.absence() : nullptr) return reason;
  if (table.device_name(0) == nullptr) return "its plugin finds no device";
  return std::nullopt;
}

std::vector<DeviceInfo> devices(const plumb_plugin_backend& table) {
  std::vector<DeviceInfo> found;
  for (int index = 0; index < most_devices; ++index) {
    const char* name = table.device_name(index);
    if (name == nullptr) break;
    found.push_back({name, {}});
  }
  return found;
}

std::unique_ptr<Backend> make_backend(const plumb_plugin_backend& table, const SessionOptions& options) {
  return std::make_unique<PluginBackend>(table, options);
}

}  // namespace plumb::plugin
