#pragma once

#include <set>

#include "compiler/importers/torch/program.h"
#include "plumb/signature.h"
#include "plumb/unsupported.h"

namespace plumb::torch {

/// Gives `signature`, which has the program's inputs, the export's ranges, shared symbols and guards as conditions.
/// Returns the assertions of the main graph that have become conditions too, since they only concern input sizes.
std::set<const FxNode*> add_conditions(const Program& program, Signature& signature,
                                       std::vector<UnsupportedNode>& unsupported);

}  // namespace plumb::torch
