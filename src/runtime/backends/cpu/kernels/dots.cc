#include "runtime/backends/cpu/kernels/gemm_tile.h"

namespace plumb::cpu::PLUMB_ISA {
namespace {

constexpr int height = 8;

/// Lane i of the result is the sum of the lanes of sums[i], for the first `Count` lanes.
template <int Count>
PLUMB_INLINE Vec sum_each(const Vec* sums) {
  if constexpr (Count == 1) {
    return sums[0];
  } else {
    Vec halves[Count / 2];
    PLUMB_UNROLL for (int i = 0; i < Count / 2; ++i) {
      halves[i] = zip_low(sums[i], sums[i + Count / 2]) + zip_high(sums[i], sums[i + Count / 2]);
    }
    return sum_each<Count / 2>(halves);
  }
}

[[gnu::noinline]] void multiply_rows(const GemmInput& in, const float* const (&starts)[height], const float* weights,
                                     float (&totals)[max(height, lanes)]) {
  const int64_t run = in.depth * in.adjacent_segments;
  Vec sums[max(height, lanes)] = {};
  for (int64_t segment = 0; segment < in.segments; segment += in.adjacent_segments, weights += run) {
    const int64_t offset = in.segment_offsets != nullptr ? in.segment_offsets[segment] : 0;
    for_each_vector(run, [&](int64_t k, int count) {
      const Vec weight = load(weights + k, count);
      PLUMB_UNROLL for (int i = 0; i < height; ++i) accumulate(sums[i], load(starts[i] + offset + k, count), weight);
    });
  }
  PLUMB_UNROLL for (int i = 0; i < height; i += lanes) store(totals + i, sum_each<lanes>(sums + i));
}

void run_column(const Gemm& gemm, int64_t column, const float* weights) {
  const GemmInput& in = gemm.in;
  const Bounds bounds(gemm.activation);
  const float bias = gemm.bias != nullptr ? gemm.bias[column] : 0;
  const float* residual = gemm.residual_last ? nullptr : gemm.residual.data;
  int64_t line = in.first_row / in.line;
  int64_t place_in_line = in.first_row % in.line;
  for (int64_t first = 0; first < gemm.extent.rows; first += height) {
    const int64_t count = min<int64_t>(height, gemm.extent.rows - first);
    const float* starts[height];
    for (int i = 0; i < height; ++i) {
      starts[i] = i < count ? in.data + line * in.line_stride + place_in_line * in.stride : starts[0];
      if (++place_in_line < in.line) continue;
      place_in_line = 0;
      ++line;
    }
    float totals[max(height, lanes)];
    multiply_rows(in, starts, weights, totals);
    for (int64_t row = first; row < first + count; ++row) {
      const float y = totals[row - first] + bias + (residual ? residual[row * gemm.residual.stride + column] : 0);
      gemm.out.data[row * gemm.out.stride + column] = min(max(y, bounds.low), bounds.high);
    }
  }
}

}  // namespace

void dots(const Gemm& gemm) noexcept {
  const int64_t depth = gemm.in.segments * gemm.in.depth;
  alignas(Vec) float weights[longest_dot];
  for (int64_t column = 0; column < gemm.extent.columns; ++column) {
    for (int64_t k = 0; k < depth; ++k) weights[k] = gemm.panels[k * panel_columns + column];
    run_column(gemm, column, weights);
  }
  finish_in_memory(gemm, !needs_own_pass(gemm.activation));
}

}  // namespace plumb::cpu::PLUMB_ISA
