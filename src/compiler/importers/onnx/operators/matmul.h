#pragma once

#include "compiler/importers/expr.h"

namespace plumb::onnx {

/// Swaps the last two axes if `swap`. A vector stays as it is.
Expr transposed_if(bool swap, Expr x, int rank);
/// a @ b + addend, with the addend as the core operator's bias where it is one. It may be left out.
Expr matmul_plus(Expr a, Expr b, Expr addend);

}  // namespace plumb::onnx
