#include "runtime/backends/cpu/generic/line_blends.h"

#include <algorithm>

#include "runtime/backends/cpu/steps/matrix_copy.h"

namespace plumb::cpu {
namespace {

struct LineBlendJob : LineBlends {
  Ints in_lines;
  Ints out_lines;
  int tasks = 1;

  /// Of a line, if its stride were 1.
  int64_t windows() const { return (out.columns() - 1) * origins.strides.back() + 1; }
  bool is_strided() const { return origins.strides.back() != 1 || out.strides.back() != 1; }
  /// A pointer and a weight for each tap, and a line.
  int64_t scratch_size() const { return 3 * std::ssize(tap_offsets) + (is_strided() ? windows() : 0); }

  void operator()(const RunContext& context) const {
    const Kernels& kernels = context.kernels;
    const auto taps = static_cast<int>(tap_offsets.size());
    const int64_t lines_per_plane = std::ssize(out_lines) / (out.shape[0] * out.shape[1]);
    const Extent extent{1, windows()};
    context.parallel_spans(std::ssize(out_lines), tasks, [&](Span lines, float* scratch) {
      auto* rows = static_cast<const float**>(static_cast<void*>(scratch));
      float* gains = scratch + 2 * std::ssize(tap_offsets);
      int64_t channel = 0;
      for (int64_t line = lines.first; line < lines.end; ++line) {
        if (line == lines.first || line % lines_per_plane == 0) {
          channel = line / lines_per_plane % out.shape[1];
          const float* filter = context.at(weights, channel * channel_weights);
          for (int tap = 0; tap < taps; ++tap) gains[tap] = filter[weight_offsets[tap]];
        }
        const float* from = context.at(origins.start, in_lines[line]);
        float* to = context.at(out.start, out_lines[line]);
        float* sums = is_strided() ? gains + taps : to;
        for (int tap = 0; tap < taps; ++tap) rows[tap] = from + tap_offsets[tap];
        if (taps == 0) {
          std::fill_n(sums, extent.columns, 0.0F);
        } else {
          kernels.blend(rows, gains, taps, sums, extent.columns);
        }
        if (bias) kernels.arithmetic(Arithmetic::Add, {sums}, {context.at(bias, channel), 0, true}, {sums}, extent);
        if (activation.function != Function::Identity) kernels.activate(activation, {sums}, {sums}, extent);
        if (sums == to) continue;
        copy_matrix(kernels, sizeof(float), sums, {0, origins.strides.back()}, to, {0, out.strides.back()},
                    {1, out.columns()});
      }
    });
  }
};

}  // namespace

void emit_line_blends(Lowering& plan, LineBlends blends) {
  LineBlendJob job{std::move(blends)};
  job.in_lines = job.origins.leading_offsets(job.origins.rank() - 1);
  job.out_lines = job.out.leading_offsets(job.out.rank() - 1);
  job.tasks = plan.threads_for(job.out.size(), static_cast<double>(job.tap_offsets.size()) * plan.costs().window_tap);
  plan.reserve_scratch(job.scratch_size());
  plan.emit(std::move(job));
}

View padded_planes(Lowering& plan, const View& image, const Shape& shape, const Ints& before) {
  if (shape == image.shape) return plan.fitted(image, Fit::Inner);
  View padded = plan.temporary(image.dtype, shape);
  copy_padded(plan, image, padded, before, plan.zero(image.dtype));
  return padded;
}

}  // namespace plumb::cpu
