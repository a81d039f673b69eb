#pragma once

#include "runtime/backends/cpu/lowering.h"

namespace plumb::cpu {

/// Copies slices of dense data that a list of int64 picks points at, for each of `outer` equal stretches of the data.
struct Take {
  Ref data;
  Ref picks;
  Ref out;
  int64_t outer = 1;
  int64_t count = 0;  ///< Of the picks.
  int64_t slice_bytes = 0;
  int64_t pick_bytes = 0;  ///< How far a pick of 1 lies from a pick of 0.
  int64_t stretch_bytes = 0;
};

void emit_take(Lowering& plan, const Take& take);

/// The int64 indices of a Gather, checked and counted from the start.
Ref emit_picks(Lowering& plan, const Node& node, int64_t extent);

}  // namespace plumb::cpu
