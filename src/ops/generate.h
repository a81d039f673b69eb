#pragma once

#include "graph/op.h"

namespace plumb {

/// (start, limit, delta) -> start, start + delta, ... up to but without the limit.
struct Range {
  static constexpr std::string_view name = "Range";
  static constexpr uint32_t shape_operands = operand_set(0, 1, 2);

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

enum class Distribution { Uniform, Normal };
std::span<const std::string_view> enum_names(Distribution);

/// (shape) -> offset + scale * noise, with noise uniform in [0, 1) or standard normal. It is a pure function of the
/// seed and the shape, so every run and every backend gives the same numbers.
struct Random {
  static constexpr std::string_view name = "Random";
  static constexpr uint32_t shape_operands = operand_set(0);
  Distribution distribution = Distribution::Uniform;
  DType dtype = DType::Float32;
  double offset = 0;
  double scale = 1;
  int64_t seed = 0;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
