#include <algorithm>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/steps/convolution.h"
#include "runtime/ops/window_rules.h"

// The window kernels want the channels last. To move them there and back costs little while they stay in the cache, so
// a few planes at a time take all three passes.
namespace plumb::cpu {

bool lower_plane_group_pool(Lowering& plan, const Node& node) {
  const std::optional<ImageNode> pool = ImageNode::of(plan, &node);
  if (!pool || pool->axes.size() > 2 || !plan.computes_in_float32(node)) return false;
  const int rank = static_cast<int>(pool->order.size());
  const Ints order = permute(pool->order, layout_permutation(rank, Layout::ChannelsLast, Layout::ChannelsFirst));
  const View in = plan.view(node.inputs[0]).permuted(order);
  const std::optional<View> home = plan.home(node.outputs[0]);
  const int64_t planes = pool->images * pool->inputs;
  const int64_t in_size = in.size() / planes;
  const int64_t out_size = pool->output_pixels();
  constexpr int64_t group = 32;
  constexpr int64_t most_floats = 1 << 16;
  if (!in.fits(Fit::Dense) || !home || !home->permuted(order).fits(Fit::Dense) || planes <= group || in_size == 1 ||
      (in_size + out_size) * group > most_floats)
    return false;

  const WindowRows window{.kind = window_kind(*pool), .y = pool->y(), .x = pool->x(), .row_count = pool->y().output};
  plan.reserve_scratch((in_size + out_size) * group);
  plan.describe("pool");
  plan.emit([=, from = in.start, to = plan.result(node.outputs[0], Fit::Dense, order).start,
             tasks = plan.threads_for(planes * out_size, static_cast<double>(pool->taps()) * plan.costs().window_tap)](
                const RunContext& context) {
    context.parallel_spans(ceil_div(planes, group), tasks, [&](Span groups, float* pixels) {
      float* pooled = pixels + in_size * group;
      WindowRows job = window;
      job.in = {pixels, group};
      job.in_row_stride = job.x.input * group;
      job.out = {pooled, group};
      for (int64_t first = groups.first * group; first < groups.end * group; first += group) {
        job.channels = std::min(group, planes - first);
        context.kernels.transpose({context.at(from, first * in_size), in_size}, {pixels, group},
                                  {job.channels, in_size});
        context.kernels.window(job);
        context.kernels.transpose({pooled, group}, {context.at(to, first * out_size), out_size},
                                  {out_size, job.channels});
      }
    });
  });
  return true;
}

}  // namespace plumb::cpu
