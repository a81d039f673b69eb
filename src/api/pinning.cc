#include "api/pinning.h"

#include <algorithm>
#include <set>

#include "api/internal.h"
#include "core/check.h"
#include "core/text.h"
#include "ops/control_flow.h"

namespace plumb {
namespace {

using Names = std::set<std::string>;

/// A node goes by the source nodes that it covers and, since those may be nameless, by its results.
std::vector<std::string> names_of(const Graph& graph, const Node& node) {
  std::vector<std::string> names;
  for (const SourceNode& source : node.origin) names.push_back(source.name);
  for (const ValueId output : node.outputs) {
    for (const SourceTensor& source : graph.value(output).sources) names.push_back(source.name);
  }
  std::erase(names, "");
  return names;
}

void collect_names(const Graph& graph, Names& names) {
  for (const Node& node : graph.nodes()) {
    if (const auto* choice = node.op.as<If>()) {
      collect_names(*choice->then_branch, names);
      collect_names(*choice->else_branch, names);
    } else if (const auto* loop = node.op.as<Loop>()) {
      collect_names(*loop->body, names);
    } else {
      for (std::string& name : names_of(graph, node)) names.insert(std::move(name));
    }
  }
}

void check_names(const Graph& graph, const Names& pinned) {
  Names known;
  collect_names(graph, known);
  for (const std::string& name : pinned) {
    if (known.contains(name)) continue;
    const std::vector<std::string> choices(known.begin(), known.end());
    fail(ErrorCode::InvalidArgument, "cannot pin '{}' to the CPU: the model runs no node of that name{}", name,
         choices.empty() ? "" : format("; did you mean '{}'?", nearest_name(name, choices)));
  }
}

class PinnedBackend final : public Backend {
 public:
  PinnedBackend(std::unique_ptr<Backend> inner, Names pinned) : inner_(std::move(inner)), pinned_(std::move(pinned)) {}

  std::string_view name() const override { return inner_->name(); }
  bool on_host() const override { return inner_->on_host(); }
  std::unique_ptr<Program> compile(GraphPtr partition) override { return inner_->compile(std::move(partition)); }
  std::optional<std::string> use_blob(const SharedBytes& blob) override { return inner_->use_blob(blob); }

  std::optional<std::string> refusal(const Graph& graph, const Node& node) const override {
    for (const std::string& name : names_of(graph, node)) {
      if (pinned_.contains(name)) return format("'{}' is pinned to the CPU", name);
    }
    return inner_->refusal(graph, node);
  }

 private:
  std::unique_ptr<Backend> inner_;
  Names pinned_;
};

}  // namespace

BackendChoice choose_pinned_backends(const Graph& graph, const SessionOptions& options) {
  if (options.pinned_to_cpu.empty()) return choose_backends(options);
  const Names pinned(options.pinned_to_cpu.begin(), options.pinned_to_cpu.end());
  check_names(graph, pinned);
  const auto is_cpu = [](const std::string& name) { return canonical_backend_name(name) == "cpu"; };
  if (!options.allow_fallback && std::none_of(options.backends.begin(), options.backends.end(), is_cpu)) {
    fail(ErrorCode::InvalidArgument, "nodes are pinned to the CPU, so allow fallback or add 'cpu' to the backends");
  }
  BackendChoice choice = choose_backends(options);
  for (std::unique_ptr<Backend>& backend : choice.backends) {
    if (backend->name() == "cpu") continue;
    backend = std::make_unique<PinnedBackend>(std::move(backend), pinned);
    backend->trace_to(options.on_trace);
  }
  return choice;
}

}  // namespace plumb
