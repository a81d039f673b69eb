#pragma once

#include "runtime/graph/op.h"

namespace plumb {

enum class ReduceKind { Sum, Mean, Max, Min, Prod, L1, L2, SumSquare, LogSumExp };
std::span<const std::string_view> enum_names(ReduceKind);

/// (x, axes?) -> y. Without axes it reduces all of them; with an empty list, none.
/// Sums of float16 are kept in a wider type.
struct Reduce {
  static constexpr std::string_view name = "Reduce";
  static constexpr uint32_t shape_operands = operand_set(1);
  ReduceKind kind = ReduceKind::Sum;
  bool keep_dims = true;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x) -> the int64 position of the largest or smallest element along an axis.
struct ArgReduce {
  static constexpr std::string_view name = "ArgReduce";
  int64_t axis = 0;
  bool largest = true;
  bool keep_dims = true;
  bool last_of_ties = false;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x, axis) -> running sums or products.
struct Cumulative {
  static constexpr std::string_view name = "Cumulative";
  static constexpr uint32_t shape_operands = operand_set(1);
  bool product = false;
  bool exclusive = false;
  bool reverse = false;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
