#include "compiler/passes/rules/windows.h"

#include <algorithm>

namespace plumb::passes {

std::optional<Window> window_with_border(const Rewriter& graph, NodeOf<Pad> pad, Window window, Layout layout,
                                         double fill) {
  if (!pad || pad->mode != PadMode::Constant || window.padding != Padding::Explicit || window.ceil_mode) return {};
  if ((pad.input(2) == no_value ? 0 : constant_scalar(graph.graph(), pad.input(2))) != fill) return {};
  const int rank = window.spatial_rank() + 2;
  const std::optional<Ints> listed = constant_ints(graph.graph(), pad.input(1));
  const std::optional<Ints> axes = pad.input(3) == no_value ? Ints() : constant_ints(graph.graph(), pad.input(3));
  if (!listed || !axes || graph.rank(pad.input(0)) != rank) return {};

  const Ints pads = Pad::resolve(rank, *listed, *axes);
  if (std::any_of(pads.begin(), pads.end(), [](int64_t amount) { return amount < 0 || amount > INT16_MAX; })) return {};
  for (const int axis : {0, channel_axis(rank, layout)}) {
    if (pads[axis] != 0 || pads[rank + axis] != 0) return {};
  }
  const Ints spatial = spatial_axes(rank, layout);
  for (size_t i = 0; i < spatial.size(); ++i) {
    window.pads_begin[i] = checked_add(window.pads_begin[i], pads[spatial[i]]);
    window.pads_end[i] = checked_add(window.pads_end[i], pads[rank + spatial[i]]);
  }
  return window;
}

}  // namespace plumb::passes
