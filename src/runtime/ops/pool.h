#pragma once

#include "runtime/ops/window.h"

namespace plumb {

enum class PoolKind { Max, Average };
std::span<const std::string_view> enum_names(PoolKind);

/// (x) -> y, or (y, indices) for a maximum `with_indices`. Padding never wins a maximum.
struct Pool {
  static constexpr std::string_view name = "Pool";
  PoolKind kind = PoolKind::Max;
  Ints kernel;
  Window window;
  Layout layout = Layout::ChannelsFirst;
  /// Whether an average's divisor counts the padding. It never counts what `ceil_mode` adds past the padding.
  bool count_padding = false;
  /// Also gives the int64 position of each maximum in the flattened input.
  bool with_indices = false;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
