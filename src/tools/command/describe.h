#pragma once

// What several commands print alike.

#include <string>

#include "compiler/files/json_fwd.h"
#include "plumb/compiler.h"
#include "plumb/placement.h"
#include "runtime/session/step_label.h"

namespace plumb::cli {

/// The inputs and outputs, and what options changed in them.
void print_interface(const ModelInfo& model);

/// Adds "placement" and "fallbacks".
void add_placement(Json& document, const Placement& placement);
/// "52 nodes on vulkan, 1 node on cpu".
std::string describe_placement(const Placement& placement);

/// The step's source nodes, or its tensor if they have no names, short enough for a table.
std::string step_name(const StepLabel& step);

}  // namespace plumb::cli
