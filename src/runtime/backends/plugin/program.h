#pragma once

#include <memory>
#include <vector>

#include "plumb/plugin.h"
#include "runtime/plan/backend.h"

namespace plumb::plugin {

/// Something of a plugin's, with the function that frees it.
using Handle = std::unique_ptr<void, void (*)(void*)>;

struct Step {
  StepInfo info;
  Handle compiled;
};

/// Runs the steps in turn, with the tensors between them in the arena. `table` and `trace` must outlive it.
std::unique_ptr<Program> make_program(GraphPtr graph, std::vector<Step> steps, const plumb_plugin_backend& table,
                                      const Trace& trace);

}  // namespace plumb::plugin
