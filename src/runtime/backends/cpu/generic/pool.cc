#include "runtime/ops/pool.h"

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/generic/map.h"
#include "runtime/ops/pool_window.h"

namespace plumb::cpu {
namespace {

/// Pools dense channels-last float32 images, one output pixel at a time.
struct PoolJob {
  const Pool* op = nullptr;
  Ref in;
  Ref out;
  Ref indices;
  int64_t images = 0;
  int64_t channels = 0;
  float lowest = 0;
  mutable std::vector<WindowTaps> windows;  ///< One for each task.

  void operator()(const RunContext& context) const {
    const int64_t tasks = std::ssize(windows);
    context.parallel(tasks, [&](int64_t task, float*) {
      const Span pixels = part_of(images * windows[task].output_pixels(), task, tasks);
      for (int64_t pixel = pixels.first; pixel < pixels.end; ++pixel) run_pixel(context, windows[task], pixel);
    });
  }

  void run_pixel(const RunContext& context, WindowTaps& taps, int64_t position) const {
    const int64_t pixel = position % taps.output_pixels();
    const int64_t image_start = position / taps.output_pixels() * taps.input_pixels() * channels;
    const PoolWindow<float> window{context.at(in) + image_start, channels, taps.inside_input(pixel)};
    float* y = context.at(out) + position * channels;
    if (op->with_indices) {
      int64_t* winners = context.at<int64_t>(indices) + position * channels;
      window.maximum(lowest, y, winners);
      const bool last = op->layout == Layout::ChannelsLast;
      for (int64_t c = 0; c < channels && !window.taps.empty(); ++c) {
        winners[c] = image_start + (last ? winners[c] * channels + c : c * taps.input_pixels() + winners[c]);
      }
      return;
    }
    const auto combine = [&](Arithmetic kind, BroadcastRows other) {
      context.kernels.arithmetic(kind, {y}, other, {y}, {1, channels});
    };
    const bool averages = op->kind == PoolKind::Average;
    std::fill_n(y, channels, averages ? 0 : lowest);
    for (const WindowTaps::Tap& tap : window.taps) {
      combine(averages ? Arithmetic::Add : Arithmetic::Max, {window.image + tap.pixel * channels});
    }
    if (!averages) return;
    const int64_t count = op->count_padding ? taps.count_with_padding(pixel) : std::ssize(window.taps);
    const auto divisor = static_cast<float>(std::max<int64_t>(count, 1));
    combine(Arithmetic::Div, {&divisor, 0, true});
  }
};

}  // namespace

bool lower_any_pool(Lowering& plan, const Node& node) {
  const auto* pool = node.op.as<Pool>();
  const DType dtype = plan.view(node.inputs[0]).dtype;
  if (dtype != DType::Float32 && size_of(dtype) > 2) return false;

  const Shape& shape = plan.shape(node.inputs[0]);
  const Ints order = layout_permutation(static_cast<int>(shape.size()), pool->layout, Layout::ChannelsLast);
  const View in = dense_as(plan, plan.view(node.inputs[0]).permuted(order), DType::Float32);
  const View out = plan.result(node.outputs[0], Fit::Dense, order);
  const View floats = dtype == DType::Float32 ? out : plan.temporary(DType::Float32, out.shape);
  const Ref indices = pool->with_indices ? plan.result(node.outputs[1], Fit::Dense, order).start : Ref{};
  const double work = static_cast<double>(out.size()) * static_cast<double>(element_count(pool->kernel));
  const WindowTaps windows(pool->window.resolve(spatial_extents(shape, pool->layout), pool->kernel));
  PoolJob job{pool, in.start, floats.start, indices, shape[0], in.columns(), lowest_value<float>(dtype)};
  job.windows.assign(plan.threads_for(work), windows);
  for (WindowTaps& taps : job.windows) taps.reserve();
  plan.describe("pool");
  plan.emit(std::move(job));
  emit_convert(plan, floats, out);
  return true;
}

}  // namespace plumb::cpu
