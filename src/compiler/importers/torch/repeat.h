#pragma once

#include <functional>

#include "compiler/importers/expr.h"

namespace plumb::torch {

/// Maps the number of a step, as an int64 scalar, and the state before it to the state after it. It reads nothing else
/// of the enclosing graph.
using StepBuilder = std::function<Exprs(Expr step, const Exprs& state)>;

/// The state after `count` steps. A few are spelled out, so that they need no loop at run time.
Exprs repeat(Expr count, Exprs state, const StepBuilder& step);

}  // namespace plumb::torch
