#pragma once

#include "runtime/graph/op.h"

// An index counts from the end if negative, and is an error if out of range.
namespace plumb {

/// (data, indices) -> the slices of data along `axis` that the indices pick.
struct Gather {
  static constexpr std::string_view name = "Gather";
  static constexpr uint32_t moved_operands = operand_set(0);
  int64_t axis = 0;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (data, indices of the same rank) -> one element per index, picked along `axis`.
struct GatherElements {
  static constexpr std::string_view name = "GatherElements";
  static constexpr uint32_t moved_operands = operand_set(0);
  int64_t axis = 0;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (data, indices [..., depth]) -> one slice per tuple of indices, below `batch_dims` shared axes.
struct GatherNd {
  static constexpr std::string_view name = "GatherND";
  static constexpr uint32_t moved_operands = operand_set(0);
  int64_t batch_dims = 0;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

enum class ScatterMode { Replace, Add, Mul, Max, Min };
std::span<const std::string_view> enum_names(ScatterMode);

/// (data, indices, updates) -> data with the elements that GatherElements would pick updated, in order.
struct ScatterElements {
  static constexpr std::string_view name = "ScatterElements";
  int64_t axis = 0;
  ScatterMode mode = ScatterMode::Replace;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (data, indices, updates) -> data with the slices that GatherND would pick updated, in order.
struct ScatterNd {
  static constexpr std::string_view name = "ScatterND";
  ScatterMode mode = ScatterMode::Replace;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
