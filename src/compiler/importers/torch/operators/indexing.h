#pragma once

#include "compiler/importers/torch/call.h"

namespace plumb::torch {

// The first argument of `call`, with `part` where a slice or a select with the call's arguments would read.
Expr with_slice(Call& call, Expr part);
Expr with_selected(Call& call, Expr part);
/// The diagonals of two axes, as a new last axis.
Expr diagonal_of(Expr x, int rows, int columns, int64_t offset);

}  // namespace plumb::torch
