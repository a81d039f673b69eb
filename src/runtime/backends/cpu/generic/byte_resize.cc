#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/ops/resize.h"
#include "runtime/plan/resize_axes.h"

// It sums doubles in the reference kernel's order, since any other sum would round some ties the other way.
namespace plumb::cpu {
namespace {

/// Resamples dense bytes [planes, y, x, channels].
struct ByteResizeJob {
  Ref in;
  Ref out;
  ResizeAxis y;
  ResizeAxis x;
  int64_t planes = 1;
  int64_t channels = 1;
  int lowest = 0;
  int tasks = 1;

  int64_t line_size() const { return x.output * channels; }

  void operator()(const RunContext& context) const {
    const int64_t size = line_size();
    context.parallel_spans(planes * y.output, tasks, [&](Span lines, float* scratch) {
      // The latest input lines, resampled along their length, and their numbers.
      auto* kept = reinterpret_cast<double*>(scratch);
      double* sums = kept + y.taps * size;
      double* levels = sums + size;
      auto* numbers = reinterpret_cast<int64_t*>(levels + 256);
      std::fill_n(numbers, y.taps, -1);
      for (int level = lowest; level < lowest + 256; ++level) levels[level & 255] = level;
      for (int64_t line = lines.first; line < lines.end; ++line) {
        std::fill_n(sums, size, 0);
        for (int64_t tap = line % y.output * y.taps, end = tap + y.taps; tap < end; ++tap) {
          const int64_t number = line / y.output * y.input + y.indices[tap];
          double* resampled = kept + number % y.taps * size;
          if (std::exchange(numbers[number % y.taps], number) != number)
            resample_line(context.at<uint8_t>(in, number * x.input * channels), levels, resampled);
          const double weight = y.weights[tap];
          for (int64_t i = 0; i < size; ++i) sums[i] += weight * resampled[i];
        }
        round_line(sums, context.at<uint8_t>(out, line * size));
      }
    });
  }

  void resample_line(const uint8_t* from, const double* levels, double* to) const {
    if (channels >= 8 && x.taps == 2) {
      for (int64_t i = 0; i < x.output; ++i) {
        const uint8_t* left = from + x.indices[2 * i] * channels;
        const uint8_t* right = from + x.indices[2 * i + 1] * channels;
        const auto [first, second] = std::pair(x.weights[2 * i], x.weights[2 * i + 1]);
        for (int64_t c = 0; c < channels; ++c) *to++ = first * levels[left[c]] + second * levels[right[c]];
      }
      return;
    }
    for (int64_t c = 0; c < channels; ++c, ++from, ++to) {
      const int64_t* index = x.indices.data();
      const double* weight = x.weights.data();
      const auto term = [&](int64_t tap) { return weight[tap] * levels[from[index[tap] * channels]]; };
      if (x.taps == 2) {
        for (int64_t i = 0; i < x.output; ++i) to[i * channels] = term(2 * i) + term(2 * i + 1);
        continue;
      }
      for (int64_t i = 0; i < x.output; ++i) {
        double sum = 0;
        for (int64_t tap = i * x.taps; tap < (i + 1) * x.taps; ++tap) sum += term(tap);
        to[i * channels] = sum;
      }
    }
  }

  void round_line(const double* __restrict sums, uint8_t* __restrict to) const {
    const double least = lowest;
    const double most = lowest + 255;
    // This addend leaves no fraction, so the addition rounds to even, and the last byte is the result.
    constexpr double whole = 0x1.8p52;
    for (int64_t i = 0, size = line_size(); i < size; ++i) {
      const double raised = sums[i] > least ? sums[i] : least;
      to[i] = static_cast<uint8_t>(std::bit_cast<uint64_t>((raised < most ? raised : most) + whole));
    }
  }
};

}  // namespace

bool lower_byte_resize(Lowering& plan, const Node& node) {
  const View input = plan.view(node.inputs[0]);
  if (input.dtype != DType::UInt8 && input.dtype != DType::Int8) return false;
  std::vector<ResizeAxis> axes = resize_axes(plan.graph(), node);
  std::vector<int> changed;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (!axes[axis].outside.empty()) return false;
    if (!axes[axis].is_identity()) changed.push_back(axis);
  }
  if (changed.empty()) {
    plan.define(node.outputs[0], input);
    return true;
  }
  if (changed.back() - changed.front() > 1) return false;
  const bool has_both = changed.size() == 2;
  ByteResizeJob job{.in = plan.dense(node.inputs[0]),
                    .out = plan.result(node.outputs[0], Fit::Dense).start,
                    .y = has_both ? std::move(axes[changed[0]]) : ResizeAxis{1, 1, 1, {0}, {1}},
                    .x = std::move(axes[changed.back()]),
                    .planes = element_count({input.shape.begin(), input.shape.begin() + changed.front()}),
                    .channels = element_count({input.shape.begin() + changed.back() + 1, input.shape.end()}),
                    .lowest = input.dtype == DType::Int8 ? -128 : 0};
  job.tasks =
      plan.threads_for(element_count(plan.shape(node.outputs[0])), static_cast<double>(job.y.taps + job.x.taps));
  plan.reserve_scratch(2 * ((job.y.taps + 1) * (job.line_size() + 1) + 256));
  plan.describe("resize");
  plan.emit(std::move(job));
  return true;
}

}  // namespace plumb::cpu
