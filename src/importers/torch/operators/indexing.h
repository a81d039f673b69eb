#pragma once

#include "importers/torch/call.h"

namespace plumb::torch {

// The first argument of `call`, with `part` where a slice or a select with the call's arguments would read.
Expr with_slice(Call& call, Expr part);
Expr with_selected(Call& call, Expr part);

}  // namespace plumb::torch
