#include <algorithm>
#include <map>

#include "runtime/backends/cpu/int8/layer.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/window_rules.h"

namespace plumb::cpu::int8 {
namespace {

/// One window along one axis.
struct Taps {
  int64_t first = 0;  ///< The first input pixel that it meets.
  int64_t inside = 0;
  int64_t counted = 0;  ///< By an average.
};

std::vector<Taps> taps_along(const Slide& axis, bool count_padding) {
  std::vector<Taps> windows;
  for (int64_t i = 0; i < axis.output; ++i) {
    const int64_t start = i * axis.stride - axis.pad;
    const auto before = [&](int64_t pixel) {
      return std::min(ceil_div(std::max<int64_t>(pixel - start, 0), axis.dilation), axis.kernel);
    };
    const int64_t inside = before(axis.input) - before(0);
    windows.push_back({inside > 0 ? start + before(0) * axis.dilation : 0, inside,
                       count_padding ? before(axis.input + axis.pad_end) : inside});
  }
  return windows;
}

/// How the sum of a window's flipped bytes becomes a quantised value: it gains `per_pixel` for each of them, and
/// `fixed`.
struct Averaging {
  OwnedScaling scaling;
  int64_t per_pixel = 0;
  int64_t fixed = 0;
};

Averaging averaging(const QuantizedAveragePool& op, DType dtype, int64_t count) {
  count = std::max<int64_t>(count, 1);
  const int64_t centering = quant_min(dtype) - op.input.zero_point;
  if (op.result.rounding != Rounding::FixedPoint) {
    return {{op.result, mean_multiplier(op.input.scale, count, op.result)}, centering};
  }
  QuantizedResult plain = op.result;
  plain.rounding = Rounding::HalfAway;
  plain.quantization.zero_point = 0;
  // A little more than the reciprocal, so that an exact half is never computed as less.
  const Multiplier divisor{Rounding::HalfAway, (1 + 0x1p-40) / static_cast<double>(count)};
  return {{plain, divisor}, centering, count * op.input.zero_point};
}

struct PoolJob {
  View in;
  RowsRef out;
  Patch steps;  ///< Its strides are those between a window's pixels.
  int64_t row_stride;
  int64_t pixel_stride;
  std::vector<Taps> rows;
  std::vector<Taps> columns;
  std::map<int64_t, Averaging> averages;  ///< By the number of pixels counted. Empty for a maximum.
  int tasks = 1;

  void operator()(const RunContext& context) const {
    const Kernels& kernels = kernels_of(context);
    const int64_t height = std::ssize(rows);
    context.parallel_spans(in.shape[0] * height, tasks, [&](Span lines, float*) {
      Patch patch = steps;
      for (int64_t line = lines.first; line < lines.end; ++line) {
        const Taps& y = rows[line % height];
        const uint8_t* from = context.at<uint8_t>(in.start) + line / height * in.strides[0] + y.first * row_stride;
        uint8_t* to = context.at<uint8_t>(out.start) + line * std::ssize(columns) * out.stride;
        for (const Taps& x : columns) {
          patch.data = from + x.first * pixel_stride;
          patch.pixels = {y.inside, x.inside};
          if (averages.empty()) {
            kernels.maximum(patch, to);
          } else {
            const Averaging& by = averages.find(y.counted * x.counted)->second;
            kernels.average(patch, static_cast<int32_t>(by.fixed + by.per_pixel * y.inside * x.inside),
                            by.scaling.get(), to);
          }
          to += out.stride;
        }
      }
    });
  }
};

}  // namespace

bool lower_pool(Lowering& plan, const Node& node) {
  const auto* average = node.op.as<QuantizedAveragePool>();
  const Pool* pool = average != nullptr ? &average->pool : node.op.as<Pool>();
  if (pool == nullptr || pool->with_indices || pool->kernel.empty() || pool->kernel.size() > 2 ||
      !is_8_bit(plan.graph().type(node.inputs[0]).dtype) || element_count(pool->kernel) > INT32_MAX / 256) {
    return false;
  }
  const Shape& shape = plan.shape(node.inputs[0]);
  const Ints order = layout_permutation(static_cast<int>(shape.size()), pool->layout, Layout::ChannelsLast);
  const View in = plan.fitted(plan.view(node.inputs[0]).permuted(order), Fit::Inner);
  const View out = plan.result(node.outputs[0], Fit::Rows, order);
  const std::vector<WindowAxis> axes = pool->window.resolve(spatial_extents(shape, pool->layout), pool->kernel);
  // A line of pixels counts as an image of one row.
  const Slide down = axes.size() == 2 ? slide_of(axes[0]) : Slide{};
  const Slide across = slide_of(axes.back());
  const int64_t pixel_stride = in.strides[axes.size()];
  PoolJob job{
      in,
      RowsRef(out),
      {nullptr, in.strides[1] * down.dilation, pixel_stride * across.dilation, {}, in.columns(), flip_of(in.dtype)},
      in.strides[1],
      pixel_stride,
      taps_along(down, pool->count_padding),
      taps_along(across, pool->count_padding)};
  for (const Taps& y : job.rows) {
    for (const Taps& x : job.columns) {
      const int64_t count = y.counted * x.counted;
      if (average != nullptr && !job.averages.contains(count))
        job.averages[count] = averaging(*average, in.dtype, count);
    }
  }
  job.tasks = plan.threads_for(out.size(), static_cast<double>(element_count(pool->kernel)) * plan.costs().int8_copy);
  plan.describe(average != nullptr ? "int8_average_pool" : "int8_max_pool");
  plan.emit(std::move(job));
  return true;
}

bool lower_mean(Lowering& plan, const Node& node) {
  const auto* op = node.op.as<QuantizedMean>();
  if (op == nullptr) return false;
  const View x = plan.view(node.inputs[0]);
  const AxisSet reduced =
      axis_set(constant_ints(plan.graph(), node.input(1)).value_or(identity_permutation(x.rank())), x.rank());
  // The reduced axes go just before the last one that is kept.
  Ints order = identity_permutation(x.rank());
  const auto kept_end = std::stable_partition(order.begin(), order.end(), [&](int64_t axis) { return !reduced[axis]; });
  const int64_t channels = kept_end == order.begin() ? 1 : x.shape[*(kept_end - 1)];
  if (kept_end != order.begin()) std::rotate(kept_end - 1, kept_end, order.end());
  const int64_t results = element_count(plan.shape(node.outputs[0]));
  const Shape shape = {results / channels, x.size() / results, channels};
  std::optional<View> in = x.permuted(order).reshaped(shape);
  if (!in || !in->fits(Fit::Inner)) in = plan.fitted(x.permuted(order), Fit::Dense).reshaped(shape);

  const Patch patch{nullptr, 0, in->strides[1], {1, shape[1]}, channels, flip_of(x.dtype)};
  const auto offset = static_cast<int32_t>(shape[1] * (quant_min(x.dtype) - op->input.zero_point));
  plan.describe("int8_mean");
  plan.emit([patch, offset, in = RowsRef(in->start, in->strides[0]), count = shape[0],
             out = plan.result(node.outputs[0], Fit::Dense).start,
             scaling = OwnedScaling(op->result, mean_multiplier(op->input.scale, shape[1], op->result)),
             tasks = plan.threads_for(x.size(), plan.costs().int8_window_tap)](const RunContext& context) {
    context.parallel_spans(count, tasks, [&](Span span, float*) {
      Patch one = patch;
      for (int64_t i = span.first; i < span.end; ++i) {
        one.data = context.at<uint8_t>(in.start) + i * in.stride;
        kernels_of(context).average(one, offset, scaling.get(), context.at<uint8_t>(out) + i * patch.channels);
      }
    });
  });
  return true;
}

}  // namespace plumb::cpu::int8
