#pragma once

#include <vector>

#include "runtime/backends/cpu/lowering.h"

namespace plumb::cpu {

/// A tensor's axes in three groups: outer ones, those chosen for a reduction or a norm, and inner ones.
struct AxisGroups {
  std::vector<bool> chosen;  ///< By axis.
  Ints order;                ///< All the axes, group by group, as near to their order in memory as can be.
  Shape extents;             ///< Of the three groups.
};

/// Without `allow_inner`, the chosen axes come last.
AxisGroups group_axes(const View& view, const Ints& axes, bool allow_inner);

/// The view as [outer, chosen, inner], with its last group of more than one element contiguous. It is copied if need
/// be.
View grouped(Lowering& plan, const View& view, const AxisGroups& groups);

/// The memory order of the largest operand, so that no transposing is needed to produce the result.
Ints leading_order(const std::vector<View>& operands, const Shape& shape);

}  // namespace plumb::cpu
