#pragma once

#include "runtime/graph/op.h"

namespace plumb {

/// (x, shape) -> y. One extent may be -1. A 0 keeps the input's extent on that axis, unless `allow_zero`.
struct Reshape {
  static constexpr std::string_view name = "Reshape";
  static constexpr uint32_t shape_operands = operand_set(1);
  static constexpr uint32_t moved_operands = operand_set(0);
  bool allow_zero = false;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x) -> a matrix whose rows are the axes before `axis`, which lies in [-rank, rank].
struct Flatten {
  static constexpr std::string_view name = "Flatten";
  static constexpr uint32_t moved_operands = operand_set(0);
  int64_t axis = 1;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x, axes?) -> y without those axes of extent 1, or without all such axes.
struct Squeeze {
  static constexpr std::string_view name = "Squeeze";
  static constexpr uint32_t shape_operands = operand_set(1);
  static constexpr uint32_t moved_operands = operand_set(0);

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x, axes) -> y with extents of 1 at those axes of the result.
struct Unsqueeze {
  static constexpr std::string_view name = "Unsqueeze";
  static constexpr uint32_t shape_operands = operand_set(1);
  static constexpr uint32_t moved_operands = operand_set(0);

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x) -> the int64 extents of axes [start, end), which are clamped as a Python slice is.
struct ShapeOf {
  static constexpr std::string_view name = "Shape";
  int64_t start = 0;
  int64_t end = INT64_MAX;

  /// The selected part of `shape`.
  Ints select(const Shape& shape) const;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// Whether `op` gives its first input's elements in their order, under another shape.
inline bool only_reshapes(const Op& op) {
  return op.as<Reshape>() != nullptr || op.as<Flatten>() != nullptr || op.as<Squeeze>() != nullptr ||
         op.as<Unsqueeze>() != nullptr;
}

}  // namespace plumb
