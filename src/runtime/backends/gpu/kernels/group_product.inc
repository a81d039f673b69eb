// A matrix product in which a group of threads makes one tile of GROUP_SIZE rows and columns. In each turn they stage a
// few quads of the depth in shared memory: a thread brings one row of A, and one quad from every fourth row of B.
// The depth must be whole quads.

#define QUADS_ACROSS (GROUP_SIZE / 4)
#ifdef WITH_MATRICES
#include "group_matrices.inc"
#else
#include "group_registers.inc"
#endif

// The next turn's quads are on their way while this turn's are multiplied. Past the depth or the last tap, both are read
// from the zeros that start each block. A mask leaves no branch between the reads.
#define READ_AHEAD                                                                   \
  {                                                                                  \
    int a_at = (a_start(PASSING origin, down, across) >> 2) + first;                 \
    int rest = down < TAPS_DOWN ? quads - first : 0;                                 \
    EACH(i, STAGED_QUADS) {                                                          \
      int within = (i - rest) >> 31;                                                 \
      a_read[i] = read_staged(A, or_zeros(a_at + i) & within);                       \
      b_read[i] = read_staged(B, (b_at + own_b + 4 * (first + i) * b_row) & within); \
    }                                                                                \
  }

KERNEL {
  BIND_STAGE
  int t = local_index();
  int tiles_across = divide(p.columns + GROUP_SIZE - 1, GROUP_SIZE);
  int tiles_down = divide(p.rows + GROUP_SIZE - 1, GROUP_SIZE);
  int band = divide(group_index(), tiles_across);
  // A spare group has no rows, but does not return: PoCL miscompiles these barriers behind a branch.
  int batch = min(divide(band, tiles_down), p.batches - 1);
  int top = (band - batch * tiles_down) * GROUP_SIZE;
  int left = modulo(group_index(), tiles_across) * GROUP_SIZE;

  ivec4 origin = locate(PASSING batch, min(top + t, p.rows - 1));
  int b_row = B_ROW >> 2;
  int b_at = b_start(PASSING batch) >> 2;
  int own_b = divide(t, QUADS_ACROSS) * b_row + (min(left + 4 * modulo(t, QUADS_ACROSS), p.columns - 1) >> 2);
  int quads = p.depth >> 2;
  int down = 0;
  int across = 0;
  int first = 0;
  Staged a_read[STAGED_QUADS];
  Staged b_read[STAGED_QUADS];
  START_SUMS
  READ_AHEAD
  while (down < TAPS_DOWN) {
    EACH(i, STAGED_QUADS) STAGE(i, a_read[i], b_read[i])
    sync_group();
    int staged = min(STAGED_QUADS, quads - first);
    first += STAGED_QUADS;
    if (first >= quads) {
      first = 0;
      b_at += p.depth * b_row;
      across = across + 1 < TAPS_ACROSS ? across + 1 : 0;
      down += across == 0 ? 1 : 0;
    }
    READ_AHEAD
    ADD_STAGED(staged)
    sync_group();
  }
#ifdef WITH_MATRICES
  ivec2 places = places_of(batch, min(top + t, p.rows - 1));
  // The matrices move up through the first ones, since an index that varies would put them all in scratch memory.
  ROLLED for (int j = 0; j < MATRICES_ACROSS; ++j) {
    EACH(i, MATRICES_DOWN) {
      coopMatStoreNV(sums[i][0], results, FIRST_ROW(i) * SIDE_QUADS, SIDE_QUADS, false);
      EACH(n, MATRICES_ACROSS - 1) sums[i][n] = sums[i][n + 1];
    }
    sync_group();
    ROLLED for (int q = 0; q < SIDE_QUADS; ++q) {
      int column = left + j * SIDE + 4 * q;
      if (top + t < p.rows && column < p.columns) finish_quad(results[t * SIDE_QUADS + q], places, b_at + (column >> 2), column);
    }
    sync_group();
  }
#else
  Tile tile;
  tile.batch = batch;
  tile.top = top + (t >> 3) * ROWS;
  tile.column = left + (t & 7) * 4 * QUADS;
  tile.rows = min(ROWS, p.rows - tile.top);
#define FINISH_QUAD(sums, places, column) finish_quad(PASSING sums, places, b_at + (column >> 2), column)
#include "finish_tile.inc"
#endif
}
