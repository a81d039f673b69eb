#pragma once

#include "runtime/backends/cpu/generic/widen.h"
#include "runtime/plan/backend.h"

namespace plumb::cpu {

/// Wraps the program of `wide.graph`, so that observers see the nodes, values and types of the original graph.
/// A step that only casts between the two forms of a value has no nodes, inputs or outputs.
std::unique_ptr<Program> as_original(WideGraph wide, std::unique_ptr<Program> program);

}  // namespace plumb::cpu
