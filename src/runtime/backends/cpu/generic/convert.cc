#include "runtime/backends/cpu/generic/convert.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include <bit>
#include <cstring>

#include "runtime/backends/cpu/generic/wide_loops.h"
#include "runtime/core/convert.h"

namespace plumb::cpu {
namespace {

// `widen_halves` and `narrow_floats` convert whole vectors, and return how many elements that was.
#if defined(__x86_64__)

bool converts_halves(const Kernels& kernels) { return allows_avx2(kernels); }

[[gnu::target("avx,f16c")]] int64_t widen_halves(const uint16_t* from, float* to, int64_t count) {
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  }
  return i;
}

[[gnu::target("avx,f16c")]] int64_t narrow_floats(const float* from, uint16_t* to, int64_t count) {
  int64_t i = 0;
  for (; i + 8 <= count; i += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
  return i;
}

#elif defined(__aarch64__)

bool converts_halves(const Kernels& /*kernels*/) { return true; }

int64_t widen_halves(const uint16_t* from, float* to, int64_t count) {
  int64_t i = 0;
  for (; i + 16 <= count; i += 16) {
    const float16x8_t first = vreinterpretq_f16_u16(vld1q_u16(from + i));
    const float16x8_t second = vreinterpretq_f16_u16(vld1q_u16(from + i + 8));
    const float32x4x4_t wide = {{vcvt_f32_f16(vget_low_f16(first)), vcvt_high_f32_f16(first),
                                 vcvt_f32_f16(vget_low_f16(second)), vcvt_high_f32_f16(second)}};
    vst1q_f32_x4(to + i, wide);
  }
  for (; i + 4 <= count; i += 4) vst1q_f32(to + i, vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from + i))));
  return i;
}

int64_t narrow_floats(const float* from, uint16_t* to, int64_t count) {
  int64_t i = 0;
  for (; i + 16 <= count; i += 16) {
    const float32x4x4_t x = vld1q_f32_x4(from + i);
    const float16x8_t first = vcvt_high_f16_f32(vcvt_f16_f32(x.val[0]), x.val[1]);
    const float16x8_t second = vcvt_high_f16_f32(vcvt_f16_f32(x.val[2]), x.val[3]);
    vst1q_u16(to + i, vreinterpretq_u16_f16(first));
    vst1q_u16(to + i + 8, vreinterpretq_u16_f16(second));
  }
  for (; i + 4 <= count; i += 4) vst1_u16(to + i, vreinterpret_u16_f16(vcvt_f16_f32(vld1q_f32(from + i))));
  return i;
}

#else

bool converts_halves(const Kernels& /*kernels*/) { return false; }
int64_t widen_halves(const uint16_t* /*from*/, float* /*to*/, int64_t /*count*/) { return 0; }
int64_t narrow_floats(const float* /*from*/, uint16_t* /*to*/, int64_t /*count*/) { return 0; }

#endif

uint16_t nearest_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = bits + 0x7fffU + ((bits >> 16) & 1);
  return static_cast<uint16_t>(((bits & 0x7fffffffU) > 0x7f800000U ? bits | 0x400000U : rounded) >> 16);
}

template <class From, class To, class Convert>
int64_t convert_all(const void* source, void* destination, int64_t count, Convert convert) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(destination);
  for (int64_t i = 0; i < count; ++i) to[i] = static_cast<To>(convert(from[i]));
  return count;
}

/// By way of int32. Returns `count`, or 0 if that cannot hold one of them.
template <class To>
int64_t truncate_all(const void* source, void* destination, int64_t count) {
  const auto* __restrict from = static_cast<const float*>(source);
  auto* __restrict to = static_cast<To*>(destination);
  int32_t all_fit = -1;
  for (int64_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<int32_t>(from[i]);
    const int32_t fits = (bits & INT32_MAX) < std::bit_cast<int32_t>(0x1p31F) ? -1 : 0;
    all_fit &= fits;
    to[i] = static_cast<To>(static_cast<int32_t>(std::bit_cast<float>(bits & fits)));
  }
  return all_fit != 0 ? count : 0;
}

constexpr int pair(DType from, DType to) { return static_cast<int>(from) * 16 + static_cast<int>(to); }

/// Returns how many leading elements it converted.
int64_t convert_quickly(const Kernels& kernels, int types, const void* in, void* out, int64_t count) {
  using enum DType;
  const auto same = [](auto value) { return value; };
  const auto truth = [](auto value) { return static_cast<uint8_t>(value != 0); };
  const auto shift = [](uint32_t bits) { return bits << 16; };
  const auto round = [](float value) { return nearest_bfloat16(value); };
  switch (types) {
    case pair(Float16, Float32):
      if (!converts_halves(kernels)) return 0;
      return widen_halves(static_cast<const uint16_t*>(in), static_cast<float*>(out), count);
    case pair(Float32, Float16):
      if (!converts_halves(kernels)) return 0;
      return narrow_floats(static_cast<const float*>(in), static_cast<uint16_t*>(out), count);
    case pair(BFloat16, Float32): return convert_all<uint16_t, uint32_t>(in, out, count, shift);
    case pair(Float32, BFloat16): return convert_all<float, uint16_t>(in, out, count, round);
    case pair(UInt8, Float32): return convert_all<uint8_t, float>(in, out, count, same);
    case pair(Int8, Float32): return convert_all<int8_t, float>(in, out, count, same);
    case pair(Int32, Float32): return convert_all<int32_t, float>(in, out, count, same);
    case pair(Bool, Float32): return convert_all<uint8_t, float>(in, out, count, truth);
    case pair(Float32, Bool): return convert_all<float, uint8_t>(in, out, count, truth);
    case pair(Float32, Float64): return convert_all<float, double>(in, out, count, same);
    case pair(Float64, Float32): return convert_all<double, float>(in, out, count, same);
    case pair(UInt8, Int32): return convert_all<uint8_t, int32_t>(in, out, count, same);
    case pair(Int8, Int32): return convert_all<int8_t, int32_t>(in, out, count, same);
    case pair(Int32, Int64): return convert_all<int32_t, int64_t>(in, out, count, same);
    case pair(Float32, Int8):
    case pair(Float32, UInt8): return widest<truncate_all<uint8_t>>(kernels)(in, out, count);
    case pair(Float32, Int32): return widest<truncate_all<int32_t>>(kernels)(in, out, count);
    case pair(Float32, Int64): return widest<truncate_all<int64_t>>(kernels)(in, out, count);
    default: return 0;
  }
}

}  // namespace

void convert_run(const Kernels& kernels, DType from, const void* source, DType to, void* destination,
                 int64_t count) noexcept {
  if (count == 0) return;
  if (from == to) {
    std::memcpy(destination, source, count * size_of(to));
    return;
  }
  const int64_t done = convert_quickly(kernels, pair(from, to), source, destination, count);
  if (done == count) return;
  convert_elements(from, static_cast<const std::byte*>(source) + done * size_of(from), to,
                   static_cast<std::byte*>(destination) + done * size_of(to), count - done);
}

}  // namespace plumb::cpu
