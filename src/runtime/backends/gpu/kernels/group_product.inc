// A matrix product in which a group of threads makes one tile of GROUP_SIZE rows and columns. In each turn they stage a
// few quads of the depth in shared memory: a thread brings one row of A, and one quad from every fourth row of B.
// The depth must be whole quads.

#define QUADS_ACROSS (GROUP_SIZE / 4)
#ifdef WITH_MATRICES
#include "group_matrices.inc"
#else
#include "group_registers.inc"
#endif

KERNEL {
  BIND_STAGE
  int t = local_index();
  int tiles_across = divide(p.columns + GROUP_SIZE - 1, GROUP_SIZE);
  int tiles_down = divide(p.rows + GROUP_SIZE - 1, GROUP_SIZE);
  int band = divide(group_index(), tiles_across);
  int batch = divide(band, tiles_down);
  if (batch >= p.batches) return;
  int top = modulo(band, tiles_down) * GROUP_SIZE;
  int left = modulo(group_index(), tiles_across) * GROUP_SIZE;

  ivec4 origin = locate(PASSING batch, min(top + t, p.rows - 1));
  int b_row = B_ROW >> 2;
  int b_at = b_start(PASSING batch) >> 2;
  int own_b = divide(t, QUADS_ACROSS) * b_row + (min(left + 4 * modulo(t, QUADS_ACROSS), p.columns - 1) >> 2);
  int quads = p.depth >> 2;
  START_SUMS
  for (int down = 0; down < TAPS_DOWN; ++down) {
    for (int across = 0; across < TAPS_ACROSS; ++across, b_at += p.depth * b_row) {
      int a_at = a_start(PASSING origin, down, across) >> 2;
      for (int first = 0; first < quads; first += STAGED_QUADS) {
        // Past the depth, both are read from the zeros that start each block.
        EACH(i, STAGED_QUADS) {
          int k = first + i;
          STAGE(i, k < quads ? or_zeros(a_at + k) : 0, k < quads ? b_at + own_b + 4 * k * b_row : 0)
        }
        sync_group();
        ADD_STAGED
        sync_group();
      }
    }
  }
#ifdef WITH_MATRICES
  ivec2 places = places_of(batch, min(top + t, p.rows - 1));
  EACH(j, MATRICES_ACROSS) {
    EACH(i, MATRICES_DOWN) coopMatStoreNV(sums[i][j], results, FIRST_ROW(i) * SIDE_QUADS, SIDE_QUADS, false);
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
