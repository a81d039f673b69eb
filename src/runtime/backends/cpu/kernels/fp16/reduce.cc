#include "runtime/backends/cpu/kernels/declarations.h"

namespace plumb::cpu::PLUMB_ISA {

void sum_columns(ConstRows in, Extent extent, float* out) noexcept {
  // Converting is slow, so eight rows are first added in fp16. An eighth of each cannot overflow.
  constexpr int64_t group = 8;
  const Vec share = splat(1.0F / group);
  for_each_vector(extent.columns, [&](int64_t first, int count) {
    float32x4_t totals[2] = {};
    const Real* from = in.data + first;
    const auto add_rows = [&](int64_t rows) __attribute__((always_inline)) {
      Vec sums[2] = {};
      PLUMB_UNROLL for (int64_t i = 0; i < group; ++i, from += in.stride) {
        if (i < rows) accumulate(sums[i % 2], load(from, count), share);
      }
      const Vec sum = sums[0] + sums[1];
      totals[0] = vfmaq_n_f32(totals[0], vcvt_f32_f16(vget_low_f16(sum)), group);
      totals[1] = vfmaq_n_f32(totals[1], vcvt_high_f32_f16(sum), group);
    };
    for (int64_t left = extent.rows; left >= group; left -= group) add_rows(group);
    add_rows(extent.rows % group);
    const float32x4_t both[2] = {totals[0], totals[1]};
    __builtin_memcpy(out + first, both, count * sizeof(float));
  });
}

void energies(ConstRows in, Extent extent, const float* gains, float* out) noexcept {
  // As in float32. The square of any half is a normal float32, but a small gain could take it to 0.
  constexpr float faintest = 0x1p-110F;
  for (int64_t row = 0; row < extent.rows; ++row, in.data += in.stride) {
    float32x4_t sums[2] = {};
    uint32x4_t seen = {};
    for_each_vector(extent.columns, [&](int64_t i, int count) {
      float32x4_t factors[2] = {};
      __builtin_memcpy(factors, gains + i, count * sizeof(float));
      const Vec x = load(in.data + i, count);
      const float32x4_t parts[2] = {vcvt_f32_f16(vget_low_f16(x)) * factors[0], vcvt_high_f32_f16(x) * factors[1]};
      PLUMB_UNROLL for (int j = 0; j < 2; ++j) {
        sums[j] = vfmaq_f32(sums[j], parts[j], parts[j]);
        seen |= vreinterpretq_u32_f32(parts[j]);
      }
    });
    out[row] = vaddvq_f32(sums[0] + sums[1]) + (vmaxvq_u32(seen << 1) != 0 ? faintest : 0);
  }
}

}  // namespace plumb::cpu::PLUMB_ISA
