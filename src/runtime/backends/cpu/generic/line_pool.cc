#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/steps/epilogue.h"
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
  int64_t scratch_size() const {
    return padded_size() + std::ssize(divisors) + std::max(windows_size(), axes[0].kernel * line_size());
  }

  void operator()(const RunContext& context) const {
    const int64_t height = axes[1].output;
    const int64_t size = axes[2].output * channels;
    context.parallel_spans(planes * axes[0].output * height, tasks, [&](Span lines, float* padded) {
      float* counts = padded + padded_size();
      float* spare = counts + divisors.size();
      float lines_counted = 0;
      std::fill(padded, counts, kind == Reduction::Max ? -INFINITY : 0);
      for (int64_t line = lines.first; line < lines.end;) {
        const int64_t slice = line / height;
        const float* plane = context.at(in, slice / axes[0].output * axes[0].input * axes[1].input * line_size());
        const Reach& z = reaches[0][slice % axes[0].output];
        for (int64_t y = line % height; y < height && line < lines.end; ++y, ++line) {
          pool_lines(context.kernels, plane, z, reaches[1][y], spare, padded + axes[2].pad_begin * channels);
          float* to = context.at(out, line * size);
          pool_along(context.kernels, padded, spare, to);
          if (!divisors.empty()) {
            // One division, so that a mean of whole numbers is exact.
            const float under = z.divisor * reaches[1][y].divisor;
            if (std::exchange(lines_counted, under) != under)
              context.kernels.arithmetic(Arithmetic::Mul, {divisors.data()}, {&under, 0, true}, {counts}, {1, size});
            context.kernels.arithmetic(Arithmetic::Div, {to}, {counts}, {to}, {1, size});
          }
          if (activation.function != Function::Identity) context.kernels.activate(activation, {to}, {to}, {1, size});
        }
      }
    });
  }

  /// Combines the input lines under a line of the result.
  void pool_lines(const Kernels& kernels, const float* plane, const Reach& z, const Reach& y, float* spare,
                  float* to) const {
    const int64_t size = line_size();
    const bool is_flat = axes[0].kernel == 1 && z.taps == 1;
    for (int64_t tap = 0; tap < z.taps; ++tap) {
      const float* from = plane + ((z.first + tap * axes[0].dilation) * axes[1].input + y.first) * size;
      kernels.reduce_columns(kind, {from, axes[1].dilation * size}, {y.taps, size}, 1,
                             is_flat ? to : spare + tap * size);
    }
    if (!is_flat) kernels.reduce_columns(kind, {spare, size}, {z.taps, size}, 1, to);
  }

  void pool_along(const Kernels& kernels, const float* padded, float* spare, float* to) const {
    const WindowAxis& x = axes[2];
    kernels.reduce_columns(kind, {padded, x.dilation * channels}, {x.kernel, windows_size()}, 1,
                           x.stride == 1 ? to : spare);
    if (x.stride == 2 && channels == 1) {
      for (int64_t i = 0; i < x.output; ++i) to[i] = spare[2 * i];
    } else if (x.stride > 1) {
      for (int64_t c = 0; c < channels; ++c) {
        for (int64_t i = 0; i < x.output; ++i) to[i * channels + c] = spare[i * x.stride * channels + c];
      }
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
  // Long lines of planes are also quicker than to move their channels last and back.
  const bool pays = channels < plan.lanes() ? channels <= 8 || is_planar : is_planar && x.input >= 3 * plan.lanes();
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
