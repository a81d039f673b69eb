#pragma once

#include "runtime/backends/cpu/int8/kernels/declarations.h"
#include "runtime/backends/cpu/simd/neon_tile.h"

// The ways to multiply on Arm. `count` times, a form's `add<Bytes>` adds so many bytes of each row, from
// `next_offset()` on, to `Height` rows of `Vecs` vectors of sums. `Bytes` is a power of two from its `least_bytes`
// to 16.
namespace plumb::cpu::int8::PLUMB_ISA {

using cpu::PLUMB_ISA::load_in_order;
using cpu::PLUMB_ISA::load_near;

template <class ByLane, int Tallest = 6>
struct LaneForm {
  static constexpr int least_bytes = 4;
  static constexpr int tallest = Tallest;

  template <int Bytes, int Height, int Vecs, class NextOffset>
  PLUMB_INLINE static void add(int32x4_t* sums, const void* const* rows, const uint8_t*& line, int64_t count,
                               NextOffset next_offset) {
    constexpr int per_vec = ByLane::sums_per_vec;
    cpu::PLUMB_ISA::add_by_lane<ByLane, Bytes / ByLane::step_bytes, Height, Vecs / per_vec, 4 / per_vec>(
        sums, rows, &line, count, next_offset);
  }
  template <int Height, int Vecs>
  PLUMB_INLINE static void trade(int32x4_t* /*sums*/) {}
};

struct Int16ByLane {
  using Sums = int32x4_t;
  static constexpr int sums_per_vec = 2;
  static constexpr int step_bytes = 2;

  /// An instruction can name a 16-bit lane only in the first 16 registers.
  template <int Step>
  PLUMB_INLINE static void add(Sums* sums, uint8x16_t weights, uint8x16_t x) {
    Sums low = sums[0];
    Sums high = sums[1];
    asm volatile("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(low) : "w"(weights), "x"(x), "i"(Step));
    asm volatile("smlal2 %0.4s, %1.8h, %2.h[%3]" : "+w"(high) : "w"(weights), "x"(x), "i"(Step));
    sums[0] = low;
    sums[1] = high;
  }
};
using Int16Form = LaneForm<Int16ByLane>;

#if defined(__ARM_FEATURE_MATMUL_INT8)

/// A register holds 2x2 sums while it multiplies, so the sums of two rows trade halves before and after.
struct ByteForm {
  static constexpr int least_bytes = 8;
  static constexpr int tallest = 6;

  template <int Bytes, int Height, int Vecs, class NextOffset>
  PLUMB_INLINE static void add(int32x4_t* sums, const void* const* rows, const uint8_t*& line, int64_t count,
                               NextOffset next_offset) {
    for (; count > 0; --count, line += Bytes * panel_outputs) {
      const int64_t offset = next_offset();
      PLUMB_UNROLL for (int64_t step = 0; step < Bytes; step += 8) {
        uint8x16_t x[Height / 2];
        PLUMB_UNROLL for (int i = 0; i < Height; i += 2) {
          x[i / 2] = vcombine_u8(vld1_u8(static_cast<const uint8_t*>(rows[i]) + offset + step),
                                 vld1_u8(static_cast<const uint8_t*>(rows[i + 1]) + offset + step));
        }
        PLUMB_UNROLL for (int64_t pair = 0; pair < int64_t{2} * Vecs; ++pair) {
          const uint8x16_t weights = load_in_order<16>(line, 16 * (step + pair));
          PLUMB_UNROLL for (int i = 0; i < Height; i += 2)
              add_octets(sums + (i + pair % 2) * Vecs + pair / 2, x[i / 2], weights);
        }
      }
    }
  }
  PLUMB_INLINE static void add_octets(int32x4_t* sums, uint8x16_t x, uint8x16_t weights) {
    int32x4_t sum = *sums;
    asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(x), "w"(weights));
    *sums = sum;
  }
  template <int Height, int Vecs>
  PLUMB_INLINE static void trade(int32x4_t* sums) {
    PLUMB_UNROLL for (int i = 0; i < Height * Vecs / 2; ++i) {
      int32x4_t& upper = sums[i / Vecs * 2 * Vecs + i % Vecs];
      int32x4_t& lower = (&upper)[Vecs];
      const int32x4_t first = __builtin_shufflevector(upper, lower, 0, 1, 4, 5);
      lower = __builtin_shufflevector(upper, lower, 2, 3, 6, 7);
      upper = first;
    }
  }
};

#elif defined(__ARM_FEATURE_DOTPROD)

struct DotByLane {
  using Sums = int32x4_t;
  static constexpr int sums_per_vec = 1;
  static constexpr int step_bytes = 4;

  template <int Step>
  PLUMB_INLINE static void add(Sums* sums, uint8x16_t weights, uint8x16_t x) {
    int32x4_t sum = *sums;
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum) : "w"(weights), "w"(x), "i"(Step));
    *sums = sum;
  }
};
using ByteForm = LaneForm<DotByLane>;

#else

/// Armv8.0 multiplies eight bytes at a time, and only four int16. Two products fit int16 unless a weight is -128, and
/// another pipe adds them to the sums.
struct ByteForm : LaneForm<void, 4> {
  template <int Bytes, int Height, int Vecs, class NextOffset>
  PLUMB_INLINE static void add(int32x4_t* sums, const void* const* rows, const uint8_t*& line, int64_t count,
                               NextOffset next_offset) {
    for (; count > 0; --count, line += Bytes * panel_outputs) {
      const int64_t offset = next_offset();
      uint8x16_t x[Height];
      PLUMB_UNROLL for (int i = 0; i < Height; ++i) x[i] = load_in_order<Bytes>(rows[i], offset);
      add_steps<Bytes / 4, Height, Vecs>(sums, x, line);
    }
  }

  template <int Steps, int Height, int Vecs, int Step = 0>
  PLUMB_INLINE static void add_steps(int32x4_t* sums, const uint8x16_t* x, const uint8_t* line) {
    uint8x16_t weights[2][Vecs / 2];
    PLUMB_UNROLL for (int64_t i = 0; i < Vecs; ++i) weights[i % 2][i / 2] =
        load_in_order<16>(line, 16 * (int64_t{4} * Step + i % 2 * 2 + i / 2));
    PLUMB_UNROLL for (int i = 0; i < Height; ++i) {
      uint8x16_t first;
      uint8x16_t second;
      asm volatile("dup %0.8h, %1.h[%2]" : "=w"(first) : "w"(x[i]), "i"(2 * Step));
      asm volatile("dup %0.8h, %1.h[%2]" : "=w"(second) : "w"(x[i]), "i"(2 * Step + 1));
      PLUMB_UNROLL for (int j = 0; j < Vecs; j += 2) {
        int32x4_t low = sums[i * Vecs + j];
        int32x4_t high = sums[i * Vecs + j + 1];
        int16x8_t products[2];
        asm volatile(
            "smull %2.8h, %4.8b, %6.8b\n smull2 %3.8h, %4.16b, %6.16b\n"
            "smlal %2.8h, %5.8b, %7.8b\n smlal2 %3.8h, %5.16b, %7.16b\n"
            "sadalp %0.4s, %2.8h\n sadalp %1.4s, %3.8h"
            : "+w"(low), "+w"(high), "=&w"(products[0]), "=&w"(products[1])
            : "w"(weights[0][j / 2]), "w"(weights[1][j / 2]), "w"(first), "w"(second));
        sums[i * Vecs + j] = low;
        sums[i * Vecs + j + 1] = high;
      }
    }
    if constexpr (Step + 1 < Steps) add_steps<Steps, Height, Vecs, Step + 1>(sums, x, line);
  }
};

#endif

}  // namespace plumb::cpu::int8::PLUMB_ISA
