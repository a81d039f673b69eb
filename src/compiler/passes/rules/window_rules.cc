#include <algorithm>

#include "compiler/passes/rules/rules.h"
#include "compiler/passes/rules/windows.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/reduce.h"

namespace plumb::passes {
namespace {

/// conv(pad(x)) becomes conv(x) with a wider border, saving a copy of x.
Replacement fold_pad_into_conv(Rewriter& graph, NodeOf<Conv> conv) {
  const auto pad = graph.producer<Pad>(conv.input(0));
  const std::optional<Window> window = window_with_border(graph, pad, conv->window, conv->layout);
  if (!window) return {};
  return graph.add(Conv{*window, conv->groups, conv->layout}, {pad.input(0), conv.input(1), conv.input(2)});
}

/// An average counts the zeros of a Pad, so it must count its own padding too. A maximum takes no Pad, as zeros can
/// win it.
Replacement fold_pad_into_average(Rewriter& graph, NodeOf<Pool> pool) {
  if (pool->kind != PoolKind::Average || (!pool->count_padding && !is_unpadded(pool->window))) return {};
  const auto pad = graph.producer<Pad>(pool.input(0));
  const std::optional<Window> window = window_with_border(graph, pad, pool->window, pool->layout);
  if (!window) return {};
  for (size_t i = 0; i < pool->kernel.size(); ++i) {
    if (std::max(window->pads_begin[i], window->pads_end[i]) >= pool->kernel[i]) return {};
  }
  Pool wider = *pool;
  wider.window = *window;
  wider.count_padding = true;
  return graph.add(wider, {pad.input(0)});
}

Replacement whole_image_average_as_mean(Rewriter& graph, NodeOf<Pool> pool) {
  const Type type = graph.type(pool.input(0));
  const Ints& dilations = pool->window.dilations;
  if (pool->kind != PoolKind::Average || !is_unpadded(pool->window) || !type.shape ||
      dilations != Ints(dilations.size(), 1) || spatial_extents(*type.shape, pool->layout) != pool->kernel) {
    return {};
  }
  return graph.add(Reduce{ReduceKind::Mean, true},
                   {pool.input(0), graph.ints(spatial_axes(type.rank(), pool->layout))});
}

}  // namespace

Rules window_rules() {
  return {on<Conv, fold_pad_into_conv>, on<Pool, fold_pad_into_average>, on<Pool, whole_image_average_as_mean>};
}

}  // namespace plumb::passes
