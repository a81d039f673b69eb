  // The end of a tiled kernel, which gives each quad of `sums` to FINISH_QUAD(sums, places, column).
  int first_row = tile.top;
  int end_row = tile.top + tile.rows;
#ifndef SUMS_WHOLE_DEPTH
  if (IS_SPLIT) {
    EACH(r, ROWS) parts[r * GROUP_SIZE + local_index()] = sums[r][0];
    sync_group();
    // Each of the first parts finishes one row.
    if (tile.part >= tile.rows) return;
    int own = tile.part * GROUP_SIZE + modulo(local_index(), TILES_IN_GROUP);
    sums[0][0] = parts[own];
    EACH(i, DEPTH_SPLIT - 1) sums[0][0] = add(sums[0][0], parts[own + (i + 1) * TILES_IN_GROUP]);
    first_row += tile.part;
    end_row = first_row + 1;
  }
#endif
  // The quads move up through the first one's registers, so the epilogue is compiled once.
  ROLLED for (int row = first_row; row < end_row; ++row) {
    ivec2 places = places_of(PASSING tile.batch, row);
    ROLLED for (int column = tile.column; column < min(p.columns, tile.column + 4 * QUADS); column += 4) {
      FINISH_QUAD(sums[0][0], places, column);
      sums[0][0] = sums[0][QUADS - 1];
    }
    EACH(r, ROWS - 1) EACH(q, QUADS) sums[r][q] = sums[r + 1][q];
  }
