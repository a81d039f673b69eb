#pragma once

#include <array>

#include "runtime/backends/gpu/lowering.h"

namespace plumb::gpu {

/// A, B, C and Y, of one shape. One that is left out has no buffer.
using Views = std::array<View, operand_count>;

/// An axis along which all the operands move together.
struct JointAxis {
  int64_t extent = 1;
  std::array<int64_t, operand_count> strides{};
};
using JointAxes = std::vector<JointAxis>;

/// `view` with `count` axes of extent 1 in place of those in [first, end).
View with_unit_axes(View view, int first, int end, int count);
/// The same operands, broadcast to Y's shape and transposed.
Views aligned_views(Views views, const Ints& order);
/// Axes [first, end), the innermost first, without those of extent 1 and with neighbours merged where all allow it.
JointAxes joint_axes(const Views& views, int first, int end);
/// Calls `emit` for each index of the axes past the first `kept`, with the operands moved there.
void for_each_excess(const JointAxes& axes, size_t kept, const Views& views,
                     const std::function<void(const Views&)>& emit);
Steps steps_of(const JointAxes& axes, Slot slot);

/// Whether every run of the last axis is contiguous and starts at a multiple of four elements.
bool starts_in_quads(const View& view);
inline bool is_in_quads(const View& view) { return view.start && view.columns() % 4 == 0 && starts_in_quads(view); }

/// The same for an operand along joint axes.
bool walks_in_quads(const View& view, const JointAxes& axes, Slot slot);

/// A flag for `emit_walk`: the kernel adds offsets of its own to A, which may break its quads.
constexpr int A_UNALIGNED = 1 << 30;

/// Runs a kernel that takes `WalkParameters` over every element of Y.
void emit_walk(Lowering& plan, Variant variant, const Views& operands, int first, int second);

inline int narrow(int64_t number) { return static_cast<int>(number); }

}  // namespace plumb::gpu
