#pragma once

#include "compiler/importers/expr.h"
#include "runtime/ops/indexing.h"

namespace plumb::torch {

/// The positions that each window covers: [windows, size].
inline Expr window_positions(Expr extent, Expr size, int64_t step, int64_t dilation = 1) {
  const Expr count = (extent - (size - 1) * dilation - 1) / step + 1;
  return (count.iota() * step).unsqueeze({1}) + size.iota() * dilation;
}

/// Rows of `length` zeros, with the elements of each row of `values` put at `positions`.
inline Expr spread_out(Expr values, Expr positions, Expr length, ScatterMode mode) {
  const Expr zeros = values.number(0).expand({values.shape(0, -1), length});
  return zeros.apply(ScatterElements{-1, mode}, {positions.expand({values.shape()}), values});
}

}  // namespace plumb::torch
