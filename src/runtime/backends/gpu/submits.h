#pragma once

#include "runtime/backends/gpu/device.h"

namespace plumb::gpu {

/// A dispatch's groups stand in layers of equal width. A piece is some of those layers.
struct Piece {
  const Dispatch* dispatch = nullptr;
  uint32_t width = 0;
  uint32_t first_layer = 0;
  uint32_t layers = 0;
  bool ends_dispatch = true;
};
using Submit = std::vector<Piece>;

/// The work that the slowest device of a kind does well before its system resets it.
int64_t work_per_submit(DeviceKind kind);

/// Cuts dispatches into submits of at most `budget` work each, as far as their groups allow. There is at least one.
std::vector<Submit> cut_into_submits(std::span<const Dispatch> dispatches, int64_t budget);

}  // namespace plumb::gpu
