// A tiled matrix product whose rows are found by the including file, which makes it a MatMul or a convolution. A thread
// keeps its tile in registers and reads quads. Nothing is staged in shared memory, which on phones is only more cache.

#include "tile.inc"

#ifdef WITH_HALVES
// Runs of terms are summed apart and then added up, so that a long sum keeps its digits. A run of padding lies within the
// zeros that start a block, so a row's place is clamped once for each.
#define QUADS_IN_RUN 16
#define SUMS_WHOLE_DEPTH
#define Quad f16vec4
#define NO_SUM f16vec4(0)
#define terms_of(S, n) read_halves(S, n)
#define READ_ROWS(a)                                  \
  EACH(r, ROWS) a[r] = terms_of(A, a_next + a_at[r]); \
  ++a_next;
#define accumulate(a, b, sum) fma(a, b, sum)
#define widened(sum) bits_of4(vec4(sum))
#else
#define Quad uvec4
#define NO_SUM repeated(0u)
#define terms_of(S, n) S##_nth_quad(PASSING n)
#define READ_ROWS(a)                       \
  EACH(r, ROWS) {                          \
    a[r] = terms_of(A, or_zeros(a_at[r])); \
    a_at[r] += SPLIT;                      \
  }
#define accumulate(a, b, sum) multiply_add(a, b, sum)
#define widened(sum) (sum)
SHARED(uvec4 parts[4 * GROUP_SIZE])
#endif

// Adds the next `count` quads of the depth, at least one. All places count quads.
#define SUM_QUADS(into, count)                                                           \
  int left = count;                                                                      \
  do {                                                                                   \
    Quad a[MOST_ROWS];                                                                   \
    READ_ROWS(a)                                                                         \
    EACH(q, QUADS) {                                                                     \
      Quad b[4];                                                                         \
      EACH(i, 4) b[i] = terms_of(B, b_next + i * b_row + q);                             \
      EACH(r, ROWS) EACH(i, 4) into[r][q] = accumulate(lane(a[r], i), b[i], into[r][q]); \
    }                                                                                    \
    b_next += 4 * SPLIT * b_row;                                                         \
    left -= SPLIT;                                                                       \
  } while (left > 0);
#define lane(quad, i) (i == 0 ? quad.xxxx : i == 1 ? quad.yyyy : i == 2 ? quad.zzzz : quad.wwww)

KERNEL {
  BIND_SHARED(uvec4 parts[4 * GROUP_SIZE])
  Tile tile = tile_of(PASSING group_index());
  ivec4 origins[MOST_ROWS];
  Quad sums[MOST_ROWS][2];
  EACH(r, ROWS) {
    origins[r] = locate(PASSING tile.batch, min(tile.top + r, p.rows - 1));
    EACH(q, QUADS) sums[r][q] = NO_SUM;
  }
  int b_row = B_ROW >> 2;
  int b_at = (b_start(PASSING tile.batch) + tile.first_read) >> 2;
  int quads = has(A_IN_QUADS) ? p.depth >> 2 : 0;

  for (int down = 0; down < TAPS_DOWN; ++down) {
    for (int across = 0; across < TAPS_ACROSS; ++across, b_at += p.depth * b_row) {
      int a_at[MOST_ROWS];
      if (tile.part < quads) {
        int b_next = b_at + 4 * tile.part * b_row;
#ifdef WITH_HALVES
        for (int first = 0; first < quads; first += QUADS_IN_RUN) {
          EACH(r, ROWS) a_at[r] = or_zeros((a_start(PASSING origins[r], down, across) >> 2) + first);
          int a_next = a_at[0];
          EACH(r, ROWS) a_at[r] -= a_next;
          Quad run[MOST_ROWS][2];
          EACH(r, ROWS) EACH(q, QUADS) run[r][q] = NO_SUM;
          SUM_QUADS(run, min(quads - first, QUADS_IN_RUN))
          EACH(r, ROWS) EACH(q, QUADS) sums[r][q] += run[r][q];
        }
#else
        EACH(r, ROWS) a_at[r] = (a_start(PASSING origins[r], down, across) >> 2) + tile.part;
        SUM_QUADS(sums, quads - tile.part)
#endif
      }
#ifndef WITH_HALVES
      if (has(DEPTH_TAIL)) {
        EACH(r, ROWS) a_at[r] = a_start(PASSING origins[r], down, across);
        for (int k = 4 * quads + tile.part; k < p.depth; k += SPLIT) {
          uvec4 b[2];
          EACH(q, QUADS) b[q] = B_nth_quad(PASSING b_at + k * b_row + q);
          EACH(r, ROWS) {
            uvec4 a = repeated(A_bits(PASSING or_zeros(a_at[r] + k * p.a_step)));
            EACH(q, QUADS) sums[r][q] = multiply_add(a, b[q], sums[r][q]);
          }
        }
      }
#endif
    }
  }

  EACH(r, ROWS) sums[r][0] = tile.first_read < tile.column ? sums[r][QUADS - 1] : sums[r][0];
#define FINISH_QUAD(sums, places, column) \
  finish_quad(PASSING widened(sums), places, b_at + ((column - tile.first_read) >> 2), column)
#include "finish_tile.inc"
}
