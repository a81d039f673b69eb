#pragma once

#include "runtime/backends/cpu/kernels/declarations.h"

namespace plumb::cpu::PLUMB_ISA {

constexpr int panel_vecs = panel_columns / lanes;

/// The tallest tile of this width whose sums, weights and one broadcast fit the registers. Where there are 32, two
/// more are left to the compiler, which otherwise spills.
constexpr int most_rows(int vecs) { return min(8, (registers - vecs - (registers >= 32 ? 3 : 1)) / vecs); }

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

  /// Adds the outer product of element `k` of each row with one line of the panels.
  PLUMB_INLINE void add_product(const float* const (&rows)[Height], int64_t k, const float* line,
                                int64_t panel_stride) {
    Vec weights[Vecs];
    PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) {
      weights[j] = load(line + j / panel_vecs * panel_stride + j % panel_vecs * lanes);
    }
    PLUMB_UNROLL for (int i = 0; i < Height; ++i) {
      const Vec x = splat(rows[i][k]);
      PLUMB_UNROLL for (int j = 0; j < Vecs; ++j) accumulate(at(i, j), x, weights[j]);
    }
  }

  /// Adds four elements from `k` on, moves `line` past them, and fetches one address ahead.
  PLUMB_INLINE void add_four(const float* const (&rows)[Height], int64_t k, const float*& line, int64_t panel_stride,
                             Lookahead& ahead) {
    ahead.fetch();
    PLUMB_UNROLL for (int u = 0; u < 4; ++u, line += panel_columns) add_product(rows, k + u, line, panel_stride);
  }

  /// Adds elements [0, depth).
  PLUMB_INLINE void add_run(const float* const (&rows)[Height], int64_t depth, const float* line, int64_t panel_stride,
                            Lookahead& ahead) {
    int64_t k = 0;
    for (; k < (depth & 3); ++k, line += panel_columns) add_product(rows, k, line, panel_stride);
    for (; k != depth; k += 4) add_four(rows, k, line, panel_stride, ahead);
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
PLUMB_INLINE void finish_in_memory(const Gemm& gemm) {
  const Rows& out = gemm.out;
  if (needs_own_pass(gemm.activation)) activate(gemm.activation, {out.data, out.stride}, out, gemm.extent);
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
