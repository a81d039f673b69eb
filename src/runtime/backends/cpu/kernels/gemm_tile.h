#pragma once

#include "runtime/backends/cpu/kernels/declarations.h"
#ifdef PLUMB_MULTIPLIES_BY_LANE
#include "runtime/backends/cpu/simd/neon_tile.h"
#endif

namespace plumb::cpu::PLUMB_ISA {

constexpr int panel_vecs = panel_columns / lanes;

#ifdef PLUMB_MULTIPLIES_BY_LANE
/// The tallest tile of this width whose sums, a vector of each row and two of weights fit the registers. An odd
/// width takes one more.
constexpr int most_rows(int vecs) { return min(8, (registers - 2 - vecs % 2) / (vecs + 1)); }
#else
/// The tallest tile of this width whose sums, weights and one broadcast fit the registers. Where there are 32, two
/// more are left to the compiler, which otherwise spills.
constexpr int most_rows(int vecs) { return min(8, (registers - vecs - (registers >= 32 ? 3 : 1)) / vecs); }
#endif

/// Products in a block of fp16 sums. Adding up the blocks then takes 4% of the time.
constexpr int64_t summed_at_once = 128;

/// Pulls what is needed next into the L2 cache, a little in each tile, so that no tile waits for memory.
struct Lookahead {
  uintptr_t address;
  int64_t step;

  PLUMB_INLINE void fetch() {
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    address += step;
    // Keeps the compiler from working out the final address by itself, in registers that the tile needs.
    asm("" : "+r"(address));
  }
};

/// `Height` x `Vecs` sums, which stay in registers.
template <int Height, int Vecs>
struct GemmTile {
  Vec sums[Height * Vecs];

  PLUMB_INLINE Vec& at(int row, int vec) { return sums[row * Vecs + vec]; }

  PLUMB_INLINE void clear() {
#ifdef PLUMB_MULTIPLIES_BY_LANE
    // Loads leave the vector pipes to the tile before.
    static constexpr Vec zeros = {};
    PLUMB_UNROLL for (Vec& sum : sums) sum = load_near<0, Vec>(&zeros);
#else
    PLUMB_UNROLL for (Vec& sum : sums) sum = Vec{};
#endif
  }

  /// Adds the outer products of `Count` elements of each row, from `k` on, with as many lines of the panels.
  template <int Count>
  PLUMB_INLINE void add_products(const Real* const (&rows)[Height], int64_t k, const Real*& line,
                                 int64_t panel_stride) {
    Vec weights[Vecs];
    PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) {
      weights[j] = load(line + j / panel_vecs * panel_stride + j % panel_vecs * lanes);
    }
    PLUMB_UNROLL for (int i = 0; i < Height; ++i) {
      const Vec x = splat_at(rows[i] + k);
      PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) accumulate(at(i, j), x, weights[j]);
    }
    line += panel_columns;
    if constexpr (Count > 1) add_products<Count - 1>(rows, k + 1, line, panel_stride);
  }

  /// Does `add_products` at `next_start()`, `count` times and at least once. With four it also fetches one address
  /// ahead.
  template <int Count, class NextStart>
  PLUMB_INLINE void add(const Real* const (&rows)[Height], int64_t count, NextStart next_start, const Real*& line,
                        int64_t panel_stride, Lookahead& ahead) {
#ifdef PLUMB_MULTIPLIES_BY_LANE
    const void* starts[Height];
    const uint8_t* lines[Vecs];
    PLUMB_UNROLL for (int i = 0; i < Height; ++i) starts[i] = rows[i];
    PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) lines[j] = reinterpret_cast<const uint8_t*>(line + j * panel_stride);
    add_by_lane<ByLane, Count, Height, Vecs, panel_vecs>(
        sums, starts, lines, count, [&]() __attribute__((always_inline)) {
          if (Count == 4) ahead.fetch();
          return next_start() * ByLane::step_bytes;
        });
    line = reinterpret_cast<const Real*>(lines[0]);
#else
    do {
      if (Count == 4) ahead.fetch();
      add_products<Count>(rows, next_start(), line, panel_stride);
    } while (--count != 0);
#endif
  }

  /// As `add`. In fp16 each block of products is summed by itself, so that the rounding error grows slowly.
  template <int Count, class NextStart>
  PLUMB_INLINE void add_in_blocks(const Real* const (&rows)[Height], int64_t count, NextStart next_start,
                                  const Real*& line, int64_t panel_stride, Lookahead& ahead) {
    if constexpr (sizeof(Real) == sizeof(float)) return add<Count>(rows, count, next_start, line, panel_stride, ahead);
    constexpr int64_t block = summed_at_once / Count;
    Vec totals[Height * Vecs];
    Vec* earlier = totals;
    // Keeps them out of the registers.
    asm("" : "+r"(earlier));
    for (int64_t left = count;;) {
      const int64_t some = left < block + block / 2 ? left : block;
      add<Count>(rows, some, next_start, line, panel_stride, ahead);
      if (left < count) {
        PLUMB_UNROLL for (int i = 0; i < Height * Vecs; ++i) sums[i] += earlier[i];
      }
      if ((left -= some) == 0) return;
      PLUMB_UNROLL for (int i = 0; i < Height * Vecs; ++i) earlier[i] = sums[i];
      clear();
    }
  }

  /// Adds elements [0, depth).
  PLUMB_INLINE void add_run(const Real* const (&rows)[Height], int64_t depth, const Real* line, int64_t panel_stride,
                            Lookahead& ahead) {
    int64_t k = 0;
    if ((depth & 3) != 0)
      add<1>(
          rows, depth & 3, [&] { return k++; }, line, panel_stride, ahead);
    if (depth >= 4)
      add_in_blocks<4>(
          rows, depth >> 2, [&] { return (k += 4) - 4; }, line, panel_stride, ahead);
  }
};

/// Cuts `rows` into tiles of nearly equal height, since a last tile of one or two rows would wait on its own sums.
struct TileHeights {
  int64_t count;
  int64_t height;  ///< Of the shorter tiles.
  int64_t taller;  ///< How many have one row more.

  PLUMB_INLINE TileHeights(int64_t rows, int most) : count((rows + most - 1) / most) {
    const int64_t missing = count * most - rows;
    height = missing <= count ? most - 1 : rows / count;
    taller = rows - height * count;
  }
};

/// The part of the epilogue that is not done in registers.
PLUMB_INLINE void finish_in_memory(const Gemm& gemm, bool is_activated) {
  const Rows& out = gemm.out;
  if (!is_activated) activate(gemm.activation, {out.data, out.stride}, out, gemm.extent);
  if (gemm.residual.data != nullptr && gemm.residual_last) {
    arithmetic(Arithmetic::Add, {out.data, out.stride}, {gemm.residual.data, gemm.residual.stride}, out, gemm.extent);
  }
}

/// Calls `run` with `value`, which is at most `Most`, as its template argument.
template <int Most, class Run>
PLUMB_INLINE void with_constant(int64_t value, Run run) {
  if (value == Most) {
    run.template operator()<Most>();
  } else if constexpr (Most > 1) {
    with_constant<Most - 1>(value, run);
  }
}

}  // namespace plumb::cpu::PLUMB_ISA
