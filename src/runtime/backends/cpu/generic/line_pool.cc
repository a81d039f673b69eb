#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/steps/epilogue.h"
#include "runtime/backends/cpu/steps/matrix_copy.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/window_rules.h"

// A window's maximum or mean can be taken one axis at a time. Vectors then run along whole lines of the image, where
// the window kernels need enough channels to fill them.
namespace plumb::cpu {
namespace {

/// The taps of one window that fall inside the input.
struct Reach {
  int64_t first = 0;  ///< In the input.
  int64_t taps = 0;
  float divisor = 1;
};

Reach reach_of(const Pool& op, const WindowAxis& axis, int64_t output) {
  const int64_t origin = output * axis.stride - axis.pad_begin;
  const auto taps_before = [&](int64_t end) {
    return std::min(axis.kernel, ceil_div(std::max<int64_t>(end - origin, 0), axis.dilation));
  };
  const int64_t taps = taps_before(axis.input) - taps_before(0);
  const int64_t counted = op.count_padding ? taps_before(axis.input + axis.pad_end) : taps;
  return {taps == 0 ? 0 : origin + taps_before(0) * axis.dilation, taps,
          static_cast<float>(std::max<int64_t>(counted, 1))};
}

/// Pools dense [planes, z, y, x, channels].
struct LinePoolJob {
  Ref in;
  Ref out;
  Reduction kind = Reduction::Max;
  std::array<WindowAxis, 3> axes;
  std::array<std::vector<Reach>, 2> reaches;  ///< Along z and y.
  std::vector<float> divisors;                ///< Of a mean along x, for each element of a line. Empty for a maximum.
  int64_t planes = 1;
  int64_t channels = 1;
  Activation activation;
  int tasks = 1;

  int64_t line_size() const { return axes[2].input * channels; }
  /// Of the windows along a line, if their stride were 1.
  int64_t windows_size() const { return ((axes[2].output - 1) * axes[2].stride + 1) * channels; }
  int64_t padded_size() const {
    return std::max(windows_size() + (axes[2].kernel - 1) * axes[2].dilation * channels,
                    axes[2].pad_begin * channels + line_size());
  }
  /// Lines of the result that take each pass together, in the L1 cache.
  int64_t band() const { return std::clamp<int64_t>(2048 / padded_size(), 1, axes[1].output); }
  /// The input lines that some lines of the result reach.
  int64_t reached(int64_t lines) const {
    return (lines - 1) * axes[1].stride + (axes[1].kernel - 1) * axes[1].dilation + 1;
  }
  int64_t scratch_size() const {
    const int64_t merged_size = std::min(reached(band()), axes[1].input) * line_size();
    return band() * (padded_size() + 1 + std::ssize(divisors)) + std::max(band() * padded_size(), merged_size);
  }

  void operator()(const RunContext& context) const {
    const Kernels& kernels = context.kernels;
    const int64_t height = axes[1].output;
    const int64_t size = axes[2].output * channels;
    const int64_t most_lines = band();
    context.parallel_spans(planes * axes[0].output * height, tasks, [&](Span lines, float* padded) {
      float* lines_counted = padded + most_lines * padded_size();
      float* counts = lines_counted + most_lines;
      float* spare = counts + most_lines * std::ssize(divisors);
      std::fill(padded, lines_counted, kind == Reduction::Max ? -INFINITY : 0);
      std::fill(lines_counted, counts, 0);
      for (int64_t line = lines.first; line < lines.end;) {
        const int64_t slice = line / height;
        const Span rows{line % height, std::min(line % height + std::min(most_lines, lines.end - line), height)};
        const float* plane = context.at(in, slice / axes[0].output * axes[0].input * axes[1].input * line_size());
        const Reach& z = reaches[0][slice % axes[0].output];
        float* const band_start = context.at(out, line * size);
        pool_lines(kernels, plane, z, rows, spare, padded + axes[2].pad_begin * channels);
        pool_along(kernels, padded, rows.size(), spare, band_start);
        const Extent all{1, rows.size() * size};
        if (!divisors.empty()) {
          // One division, so that a mean of whole numbers is exact.
          for (int64_t i = 0; i < rows.size(); ++i) {
            const float under = z.divisor * reaches[1][rows.first + i].divisor;
            if (std::exchange(lines_counted[i], under) != under)
              kernels.arithmetic(Arithmetic::Mul, {divisors.data()}, {&under, 0, true}, {counts + i * size}, {1, size});
          }
          kernels.arithmetic(Arithmetic::Div, {band_start}, {counts}, {band_start}, all);
        }
        if (activation.function != Function::Identity) kernels.activate(activation, {band_start}, {band_start}, all);
        line += rows.size();
      }
    });
  }

  /// Combines the input lines under each of some lines of the result, first along z and then along y.
  void pool_lines(const Kernels& kernels, const float* plane, const Reach& z, Span rows, float* spare,
                  float* to) const {
    const int64_t size = line_size();
    const int64_t pitch = padded_size();
    const WindowAxis& y = axes[1];
    const int64_t origin = rows.first * y.stride - y.pad_begin;
    const int64_t top = std::clamp<int64_t>(origin, 0, y.input);
    const float* from = plane + (z.first * y.input + top) * size;
    if (z.taps != 1) {
      const int64_t bottom = std::clamp(origin + reached(rows.size()), top, y.input);
      kernels.reduce_columns(kind, {from, axes[0].dilation * y.input * size}, {z.taps, (bottom - top) * size}, 1,
                             spare);
      from = spare;
    }
    for (const Reach& reach : std::span(reaches[1]).subspan(rows.first, rows.size())) {
      kernels.reduce_columns(kind, {from + std::max<int64_t>(reach.first - top, 0) * size, y.dilation * size},
                             {reach.taps, size}, 1, to);
      to += pitch;
    }
  }

  void pool_along(const Kernels& kernels, const float* padded, int64_t lines, float* spare, float* to) const {
    const WindowAxis& x = axes[2];
    const int64_t pitch = padded_size();
    const int64_t size = x.output * channels;
    const auto slide = [&](const float* from, int64_t windows, float* results) {
      kernels.reduce_columns(kind, {from, x.dilation * channels}, {x.kernel, windows}, 1, results);
    };
    if (x.stride == 1 && lines == 1) return slide(padded, size, to);
    // All the lines in one pass. The windows between strides and between lines are then left behind.
    slide(padded, (lines - 1) * pitch + windows_size(), spare);
    if (x.stride == 1) return copy_matrix(kernels, sizeof(float), spare, {pitch}, to, {size}, {lines, size});
    for (int64_t c = 0; c < channels; ++c) {
      copy_matrix(kernels, sizeof(float), spare + c, {pitch, x.stride * channels}, to + c, {size, channels},
                  {lines, x.output});
    }
  }
};

}  // namespace

bool lower_line_pool(Lowering& plan, const Node& node) {
  const Pool& op = *node.op.as<Pool>();
  const Shape& shape = plan.shape(node.inputs[0]);
  const int rank = static_cast<int>(shape.size());
  if (op.with_indices || rank > 5 || element_count(shape) == 0 || !plan.computes_in_float32(node)) return false;
  const std::vector<WindowAxis> axes = op.window.resolve(spatial_extents(shape, op.layout), op.kernel);
  const View input = plan.view(node.inputs[0]);
  const bool is_planar = input.permuted(layout_permutation(rank, op.layout, Layout::ChannelsFirst)).fits(Fit::Dense);
  const Ints order = layout_permutation(rank, op.layout, is_planar ? Layout::ChannelsFirst : Layout::ChannelsLast);
  const int64_t channels = shape[order[is_planar ? 1 : rank - 1]];

  LinePoolJob job{.kind = op.kind == PoolKind::Max ? Reduction::Max : Reduction::Sum,
                  .planes = shape[0] * (is_planar ? channels : 1),
                  .channels = is_planar ? 1 : channels};
  std::copy_backward(axes.begin(), axes.end(), job.axes.end());
  const WindowAxis& x = job.axes[2];
  // Long lines of planes are also quicker than to move their channels last and back. So are shorter ones under a large
  // window, which costs the sum of its sides here and their product in the window kernels.
  const int64_t long_line = (element_count(op.kernel) < 25 ? 3 : op.kind == PoolKind::Max ? 1 : 2) * plan.lanes();
  const bool pays = channels < plan.lanes() ? channels <= 8 || is_planar : is_planar && x.input >= long_line;
  const bool is_mostly_padding =
      x.pad_begin + x.pad_end + x.stride > 2 * x.input + 8 || job.axes[0].kernel > 2 * job.axes[0].input;
  if (!pays || is_mostly_padding) return false;

  for (const int axis : {0, 1}) {
    for (int64_t i = 0; i < job.axes[axis].output; ++i) job.reaches[axis].push_back(reach_of(op, job.axes[axis], i));
  }
  for (int64_t i = 0; op.kind == PoolKind::Average && i < x.output * job.channels; ++i)
    job.divisors.push_back(reach_of(op, x, i / job.channels).divisor);
  job.in = plan.fitted(input.permuted(order), Fit::Dense).start;
  const Epilogue epilogue = absorb_epilogue(plan, node.outputs[0], false);
  job.activation = epilogue.activation;
  job.out = plan.result(epilogue.result, Fit::Dense, order).start;
  job.tasks =
      plan.threads_for(input.size(), plan.costs().window_tap * static_cast<double>(job.axes[1].kernel + x.kernel));
  plan.reserve_scratch(job.scratch_size());
  plan.describe("pool");
  plan.emit(std::move(job));
  return true;
}

}  // namespace plumb::cpu
