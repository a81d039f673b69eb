#pragma once

#include <vector>

#include "runtime/graph/op.h"

namespace plumb {

/// (x) -> y, whose axis i is axis permutation[i] of x. An empty permutation reverses the axes.
struct Transpose {
  static constexpr std::string_view name = "Transpose";
  static constexpr uint32_t moved_operands = operand_set(0);
  Ints permutation;

  /// The permutation spelled out for an input of this rank.
  Ints resolve(int rank) const;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// The indices start, start + step, ... that a Slice takes from one axis.
struct SliceAxis {
  int64_t start = 0;
  int64_t step = 1;
  int64_t count = 0;
};

/// (x, starts, ends, axes?, steps?) -> y. Bounds count from the end if negative, and are clamped.
struct Slice {
  static constexpr std::string_view name = "Slice";
  static constexpr uint32_t shape_operands = operand_set(1, 2, 3, 4);
  static constexpr uint32_t moved_operands = operand_set(0);

  /// One entry for every axis of `shape`. Empty `axes` or `steps` take their defaults.
  static std::vector<SliceAxis> resolve(const Shape& shape, const Ints& starts, const Ints& ends, const Ints& axes,
                                        const Ints& steps);

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x...) -> y.
struct Concat {
  static constexpr std::string_view name = "Concat";
  static constexpr uint32_t moved_operands = all_operands;
  int64_t axis = 0;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x, sizes?) -> `count` parts. Without sizes they are equal, rounded up, and the last takes what is left.
struct Split {
  static constexpr std::string_view name = "Split";
  static constexpr uint32_t shape_operands = operand_set(1);
  static constexpr uint32_t moved_operands = operand_set(0);
  int64_t axis = 0;
  int64_t count = 1;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x, shape) -> x broadcast against the shape.
struct Expand {
  static constexpr std::string_view name = "Expand";
  static constexpr uint32_t shape_operands = operand_set(1);
  static constexpr uint32_t moved_operands = operand_set(0);

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x, repeats) -> x repeated along each axis.
struct Tile {
  static constexpr std::string_view name = "Tile";
  static constexpr uint32_t shape_operands = operand_set(1);
  static constexpr uint32_t moved_operands = operand_set(0);

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

enum class PadMode { Constant, Reflect, Edge, Wrap };
std::span<const std::string_view> enum_names(PadMode);

/// (x, pads, fill?, axes?) -> y. `pads` holds all the leading amounts and then all the trailing ones; a negative
/// amount crops. The fill is one element, by default 0.
struct Pad {
  static constexpr std::string_view name = "Pad";
  static constexpr uint32_t shape_operands = operand_set(1, 3);
  static constexpr uint32_t moved_operands = operand_set(0, 2);
  PadMode mode = PadMode::Constant;

  /// `pads` spelled out for every axis: 2 * rank amounts. Empty `axes` means all.
  static Ints resolve(int rank, const Ints& pads, const Ints& axes);
  /// The input index that each output index of one axis reads, or -1 for the fill.
  Ints source_indices(int64_t extent, int64_t before, int64_t after) const;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
