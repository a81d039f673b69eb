#include "runtime/session/pinning.h"

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/core/text.h"
#include "runtime/ops/control_flow.h"
#include "runtime/plan/partition.h"
#include "runtime/session/backends.h"

namespace plumb {
namespace {

void collect_names(const Graph& graph, PinnedNames& names) {
  for (const Node& node : graph.nodes()) {
    if (const auto* choice = node.op.as<If>()) {
      collect_names(*choice->then_branch, names);
      collect_names(*choice->else_branch, names);
    } else if (const auto* loop = node.op.as<Loop>()) {
      collect_names(*loop->body, names);
    } else {
      for (std::string& name : pin_names_of(graph, node)) names.insert(std::move(name));
    }
  }
}

void check_names(const Graph& graph, const PinnedNames& pinned) {
  PinnedNames known;
  collect_names(graph, known);
  for (const std::string& name : pinned) {
    if (known.contains(name)) continue;
    const std::vector<std::string> choices(known.begin(), known.end());
    fail(ErrorCode::InvalidArgument, "cannot pin '{}' to the CPU: the model runs no node of that name{}", name,
         choices.empty() ? "" : format("; did you mean '{}'?", nearest_name(name, choices)));
  }
}

}  // namespace

PinnedNames checked_pins(const Graph& graph, const SessionOptions& options) {
  if (options.pinned_to_cpu.empty()) return {};
  PinnedNames pinned(options.pinned_to_cpu.begin(), options.pinned_to_cpu.end());
  check_names(graph, pinned);
  const auto is_cpu = [](const std::string& name) { return canonical_backend_name(name) == "cpu"; };
  if (!options.allow_fallback && std::none_of(options.backends.begin(), options.backends.end(), is_cpu)) {
    fail(ErrorCode::InvalidArgument, "nodes are pinned to the CPU, so allow fallback or add 'cpu' to the backends");
  }
  return pinned;
}

}  // namespace plumb
