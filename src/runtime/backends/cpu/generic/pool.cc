#include "runtime/ops/pool.h"

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/generic/map.h"
#include "runtime/backends/cpu/steps/matrix_copy.h"
#include "runtime/ops/compute_types.h"
#include "runtime/ops/window_rules.h"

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
  WindowAxis x;                             ///< The last axis.
  mutable std::vector<WindowTaps> windows;  ///< One for each task.

  using Taps = std::span<const WindowTaps::Tap>;

  void operator()(const RunContext& context) const {
    const int64_t tasks = std::ssize(windows);
    context.parallel(tasks, [&](int64_t task, float*) {
      const Span pixels = part_of(images * windows[task].output_pixels(), task, tasks);
      for (Span run{pixels.first}; run.first < pixels.end; run.first = run.end) {
        run.end = std::min(pixels.end, run.first + alike_windows(run.first % x.output));
        pool_run(context, windows[task], run);
      }
    });
  }

  /// How many windows from this one on have the same taps, each a stride further than the last.
  int64_t alike_windows(int64_t column) const {
    const int64_t start = column * x.stride - x.pad_begin;
    const int64_t room = x.input - 1 - start - (x.kernel - 1) * x.dilation;
    return start < 0 || room < 0 ? 1 : std::min(room / x.stride + 1, x.output - column);
  }

  void pool_run(const RunContext& context, WindowTaps& window, Span run) const {
    const int64_t pixel = run.first % window.output_pixels();
    const int64_t image_start = run.first / window.output_pixels() * window.input_pixels() * channels;
    const Taps taps = window.inside_input(pixel);
    const int64_t count = op->count_padding ? window.count_with_padding(pixel) : std::ssize(taps);
    const Steps numbering = op->layout == Layout::ChannelsLast ? Steps{channels, 1} : Steps{1, window.input_pixels()};
    for (int64_t position = run.first, shift = 0; position < run.end; ++position, shift += x.stride) {
      const float* image = context.at(in, image_start + shift * channels);
      float* y = context.at(out, position * channels);
      if (op->with_indices) {
        find_winners(image, taps, image_start + shift * numbering.row, numbering, y,
                     context.at<int64_t>(indices, position * channels));
      } else {
        pool_pixel(context, image, taps, count, y);
      }
    }
  }

  /// As `PoolWindow::maximum`. The indices count from `origin`, in steps of `numbering` for a pixel and a channel.
  void find_winners(const float* image, Taps taps, int64_t origin, Steps numbering, float* y, int64_t* winners) const {
    if (taps.empty()) {
      std::fill_n(y, channels, lowest);
      std::fill_n(winners, channels, -1);
      return;
    }
    for (int64_t c = 0, count = channels; c < count; ++c) {
      int64_t winner = taps[0].pixel;
      float top = image[winner * count + c];
      for (const WindowTaps::Tap& tap : taps.subspan(1)) {
        const float value = image[tap.pixel * count + c];
        if (std::isunordered(value, top)) [[unlikely]] {
          if (!std::isnan(top)) winner = tap.pixel;
          top = image[winner * count + c];
          break;
        }
        // No branch, since no core could predict it.
        winner += (tap.pixel - winner) & -static_cast<int64_t>(value > top);
        top = value > top ? value : top;
      }
      y[c] = top;
      winners[c] = origin + winner * numbering.row + c * numbering.column;
    }
  }

  void pool_pixel(const RunContext& context, const float* image, Taps taps, int64_t count, float* y) const {
    const auto combine = [&](Arithmetic kind, BroadcastRows other) {
      context.kernels.arithmetic(kind, {y}, other, {y}, {1, channels});
    };
    const bool averages = op->kind == PoolKind::Average;
    std::fill_n(y, channels, averages ? 0 : lowest);
    for (const WindowTaps::Tap& tap : taps) {
      combine(averages ? Arithmetic::Add : Arithmetic::Max, {image + tap.pixel * channels});
    }
    if (!averages) return;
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
  const std::vector<WindowAxis> axes = pool->window.resolve(spatial_extents(shape, pool->layout), pool->kernel);
  PoolJob job{pool, in.start, floats.start, indices, shape[0], in.columns(), lowest_value<float>(dtype), axes.back()};
  job.windows.assign(plan.threads_for(work), WindowTaps(axes));
  for (WindowTaps& taps : job.windows) taps.reserve();
  plan.describe("pool");
  plan.emit(std::move(job));
  emit_convert(plan, floats, out);
  return true;
}

}  // namespace plumb::cpu
