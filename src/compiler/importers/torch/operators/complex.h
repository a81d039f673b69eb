#pragma once

#include "compiler/importers/complex.h"
#include "compiler/importers/torch/call.h"

namespace plumb::torch {

/// A tensor or a number, real or complex.
Complex complex_value(Call& call, const Argument& argument);
/// The first argument.
Complex complex_self(Call& call);

}  // namespace plumb::torch
