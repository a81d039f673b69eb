#pragma once

#include "runtime/graph/op.h"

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

/// (shape) -> offset + scale * noise, with noise uniform in [0, 1) or standard normal. The numbers follow from the
/// seed and the `Draw`, so the node is never folded, and the executor runs it itself.
struct Random {
  static constexpr std::string_view name = "Random";
  static constexpr uint32_t shape_operands = operand_set(0);
  Distribution distribution = Distribution::Uniform;
  DType dtype = DType::Float32;
  double offset = 0;
  double scale = 1;
  /// The bits of the source's seed as a double. The nodes without one are numbered from 1.
  int64_t seed = 0;

  bool has_own_seed() const { return seed <= 0 || seed > UINT32_MAX; }

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

Draw draw_in_loop(Draw outside, int64_t iteration);

}  // namespace plumb
