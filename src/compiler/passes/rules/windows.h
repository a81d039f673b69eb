#pragma once

#include "compiler/passes/rewriter.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/window.h"

namespace plumb::passes {

inline bool is_unpadded(const Window& window) {
  const Ints none(window.spatial_rank(), 0);
  return window.padding == Padding::Explicit && window.pads_begin == none && window.pads_end == none;
}

inline Ints spatial_axes(int rank, Layout layout) { return spatial_extents(identity_permutation(rank), layout); }

/// The window that sees the Pad's input as `window` sees its output, if the Pad only adds `fill` around the image.
std::optional<Window> window_with_border(const Rewriter& graph, NodeOf<Pad> pad, Window window, Layout layout,
                                         double fill = 0);

}  // namespace plumb::passes
