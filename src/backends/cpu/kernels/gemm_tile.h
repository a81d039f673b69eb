#pragma once

#include "backends/cpu/kernels/declarations.h"

namespace plumb::cpu::PLUMB_ISA {

constexpr int panel_vecs = panel_columns / lanes;

/// The tallest tile of this width whose sums, weights and one broadcast fit the registers.
constexpr int most_rows(int vecs) { return min(8, (registers - vecs - 1) / vecs); }

/// `Height` x `Vecs` sums, which stay in registers.
template <int Height, int Vecs>
struct GemmTile {
  Vec sums[Height * Vecs];

  PLUMB_INLINE Vec& at(int row, int vec) { return sums[row * Vecs + vec]; }

  /// Adds the outer product of element `k` of each row with one line of the panels.
  PLUMB_INLINE void add_product(const float* const (&rows)[Height], int64_t k, const float* line,
                                int64_t panel_stride) {
    Vec weights[Vecs];
    PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) {
      weights[j] = load(line + j / panel_vecs * panel_stride + j % panel_vecs * lanes);
    }
    PLUMB_UNROLL for (int i = 0; i < Height; ++i) {
      const Vec x = splat(rows[i][k]);
      PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) at(i, j) = mul_add(x, weights[j], at(i, j));
    }
  }

  /// Adds elements [k, end) of the rows, and moves `line` on. Every four of them fetch one address ahead.
  PLUMB_INLINE void add_products(const float* const (&rows)[Height], int64_t k, int64_t end, const float*& line,
                                 int64_t panel_stride, uintptr_t& ahead, int64_t ahead_step) {
    for (; k + 4 <= end; k += 4, line += 4 * panel_columns, ahead += ahead_step) {
      __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);  // NOLINT(performance-no-int-to-ptr)
      PLUMB_UNROLL for (int u = 0; u < 4; ++u) add_product(rows, k + u, line + u * panel_columns, panel_stride);
    }
    _Pragma("GCC unroll 1") for (; k < end; ++k, line += panel_columns) add_product(rows, k, line, panel_stride);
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
