#include "runtime/backends/cpu/kernels/declarations.h"
#include "runtime/backends/cpu/simd/fp16_math.h"

namespace plumb::cpu::PLUMB_ISA {
namespace {

constexpr float largest_half = 65504;

/// Each pass runs over several rows before the next begins, so that one row's reduction overlaps another's.
constexpr int group_rows = 4;

PLUMB_INLINE float32x4_t widened_sum(Vec x) { return vcvt_f32_f16(vget_low_f16(x)) + vcvt_high_f32_f16(x); }

/// The sum of `term(pack, first, count)` times `factor(term)` over a row. No sum in fp16 has more than 32 terms.
template <class Term, class Factor>
PLUMB_INLINE float sum_row(const Real* row, int64_t length, Term term, Factor factor) {
  constexpr int64_t block = 32 * lanes;
  float32x4_t total = {};
  for (int64_t first = 0; first < length; first += block) {
    Vec sums[2] = {};
    for_each_pack(row + first, min(block, length - first), [&]<int Count>(const Pack<Count>& x, int64_t i, int count) {
      const Pack<Count> terms = term(x, first + i, count);
      PLUMB_UNROLL for (int j = 0; j < Count; ++j) {
        const Vec real = count == lanes ? terms.parts[j] : keep_first(terms.parts[j], count, Vec{});
        accumulate(sums[j % 2], real, factor(real));
      }
    });
    total += widened_sum(sums[0] + sums[1]);
  }
  return vaddvq_f32(total);
}

PLUMB_INLINE Vec largest_in(const Real* row, int64_t length) {
  const Vec least = splat(-infinity);
  Vec tops[2] = {least, least};
  for_each_pack(row, length, [&]<int Count>(const Pack<Count>& x, int64_t, int count) {
    PLUMB_UNROLL for (int j = 0; j < Count; ++j) {
      tops[j % 2] = maximum(tops[j % 2], count == lanes ? x.parts[j] : keep_first(x.parts[j], count, least));
    }
  });
  return vdupq_n_f16(vmaxvq_f16(maximum(tops[0], tops[1])));
}

/// A whole norm in float32, for a row whose squares halves cannot hold, or whose mean would drown its differences.
[[gnu::noinline]] void norm_in_float32(const NormRows& job, const Real* in, Real* out) {
  const int64_t length = job.extent.columns;
  const auto mean_of = [&](auto term) {
    float32x4_t total = {};
    for_each_vector(length, [&](int64_t i, int count) {
      const Vec x = load(in + i, count);
      const int32x4_t first = {0, 1, 2, 3};
      total += (first < count ? term(vcvt_f32_f16(vget_low_f16(x))) : float32x4_t{}) +
               (first + 4 < count ? term(vcvt_high_f32_f16(x)) : float32x4_t{});
    });
    return vaddvq_f32(total) / static_cast<float>(length);
  };
  const float mean = job.center ? mean_of([](float32x4_t x) { return x; }) : 0;
  const float factor =
      1 / __builtin_sqrtf(mean_of([&](float32x4_t x) { return (x - mean) * (x - mean); }) + job.epsilon);
  for_each_vector(length, [&](int64_t i, int count) {
    const Vec x = load(in + i, count);
    Vec y = vcvt_high_f16_f32(vcvt_f16_f32((vcvt_f32_f16(vget_low_f16(x)) - mean) * factor),
                              (vcvt_high_f32_f16(x) - mean) * factor);
    if (job.scale != nullptr) y *= load(job.scale + i, count);
    store(out + i, job.bias != nullptr ? y + load(job.bias + i, count) : y, count);
  });
}

}  // namespace

[[gnu::flatten]] void softmax(ConstRows in, Rows out, Extent extent) noexcept {
  const int64_t length = extent.columns;
  for (int64_t first = 0; first < extent.rows; first += group_rows) {
    const auto rows = static_cast<int>(min<int64_t>(group_rows, extent.rows - first));
    Vec tops[group_rows];
    float shares[group_rows];
    for (int row = 0; row < rows; ++row) tops[row] = largest_in(in.data + (first + row) * in.stride, length);
    for (int row = 0; row < rows; ++row) {
      Real* y = out.data + (first + row) * out.stride;
      const auto power = [y, top = tops[row]](const auto& x, int64_t i, int count) {
        const auto result = exp_of_negative(x - top);
        store(y + i, result, count);
        return result;
      };
      shares[row] = 1 / sum_row(in.data + (first + row) * in.stride, length, power, [](Vec) { return splat(1); });
    }
    for (int row = 0; row < rows; ++row) {
      Real* y = out.data + (first + row) * out.stride;
      for_each_pack(y, length, [y, share = splat(shares[row])](const auto& x, int64_t i, int count) {
        store(y + i, x * share, count);
      });
    }
  }
}

[[gnu::flatten]] void norm(const NormRows& given) noexcept {
  const NormRows job = given;
  const int64_t length = job.extent.columns;
  const float share = 1 / static_cast<float>(length);
  for (int64_t first = 0; first < job.extent.rows; first += group_rows) {
    const auto rows = static_cast<int>(min<int64_t>(group_rows, job.extent.rows - first));
    const auto row_at = [&](int row) { return job.in.data + (first + row) * job.in.stride; };
    float means[group_rows] = {};
    float variances[group_rows];
    for (int row = 0; row < rows && job.center; ++row) {
      const auto same = [](const auto& x, int64_t, int) { return x; };
      means[row] = share * sum_row(row_at(row), length, same, [](Vec) { return splat(1); });
    }
    for (int row = 0; row < rows; ++row) {
      const auto centered = [mean = splat(means[row])](const auto& x, int64_t, int) { return x - mean; };
      variances[row] = share * sum_row(row_at(row), length, centered, [](Vec x) { return x; });
    }
    for (int row = 0; row < rows; ++row) {
      Real* y = job.out.data + (first + row) * job.out.stride;
      const float variance = variances[row];
      if (!(variance > 0x1p-14F && variance < largest_half && means[row] * means[row] < 4 * variance)) {
        norm_in_float32(job, row_at(row), y);
        continue;
      }
      const Vec mean = splat(means[row]);
      const Vec factor = splat(1 / __builtin_sqrtf(variance + job.epsilon));
      for_each_pack(row_at(row), length, [&]<int Count>(const Pack<Count>& x, int64_t i, int count) {
        const auto columns = [&](const Real* terms) {
          return Pack<Count>::of([&](int j) { return load(terms + i + j * lanes, count); });
        };
        const Pack<Count> normal = (x - mean) * factor;
        if (job.scale != nullptr && job.bias != nullptr) {
          return store(y + i, mul_add(normal, columns(job.scale), columns(job.bias)), count);
        }
        const Pack<Count> scaled = job.scale != nullptr ? normal * columns(job.scale) : normal;
        store(y + i, job.bias != nullptr ? scaled + columns(job.bias) : scaled, count);
      });
    }
  }
}

}  // namespace plumb::cpu::PLUMB_ISA
