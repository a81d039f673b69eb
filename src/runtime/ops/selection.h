#pragma once

#include "runtime/graph/op.h"

namespace plumb {

/// (x, k) -> (values, int64 indices), sorted; of equal elements the earlier comes first.
struct TopK {
  static constexpr std::string_view name = "TopK";
  static constexpr uint32_t shape_operands = operand_set(1);
  int64_t axis = -1;
  bool largest = true;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x) -> int64 [rank, count]: the coordinates of the elements that are not zero.
struct NonZero {
  static constexpr std::string_view name = "NonZero";

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x) -> (distinct slices along `axis`, their first positions, each slice's place among them, their counts).
struct Unique {
  static constexpr std::string_view name = "Unique";
  int64_t axis = 0;
  bool sorted = true;  ///< Otherwise in order of first appearance.

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
