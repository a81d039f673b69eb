#pragma once

#include "ops/window.h"

namespace plumb::passes {

inline bool is_unpadded(const Window& window) {
  const Ints none(window.spatial_rank(), 0);
  return window.padding == Padding::Explicit && window.pads_begin == none && window.pads_end == none;
}

inline Ints spatial_axes(int rank, Layout layout) { return spatial_extents(identity_permutation(rank), layout); }

}  // namespace plumb::passes
