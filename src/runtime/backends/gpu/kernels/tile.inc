// Which rows and columns of a product a thread sums. Neighbours take neighbouring columns, so they read B together and
// share each read of A. A product with too few tiles to fill a device splits its depth among the threads of a group.

#define IS_SPLIT SPLITS_DEPTH(TILE)
#define MOST_ROWS 8
#define ROWS ROWS_OF(TILE)
#define QUADS QUADS_OF(TILE)
#define SPLIT (IS_SPLIT ? DEPTH_SPLIT : 1)
#define TILES_IN_GROUP (GROUP_SIZE / SPLIT)

STRUCT(Tile) {
  int batch;
  int top;
  int column;
  int first_read;  // A quad earlier if the tile's second would lie past the end of B. A block's header lies before B.
  int rows;  // Those that exist. A spare thread has none, but repeats another's work, since it may reach a barrier.
  int part;
};

Tile tile_of(USING int group) {
  int index = group * TILES_IN_GROUP + modulo(local_index(), TILES_IN_GROUP);
  int tiles_across = divide(p.columns + 4 * QUADS - 1, 4 * QUADS);
  int tiles_down = divide(p.rows + ROWS - 1, ROWS);
  int band = divide(index, tiles_across);
  int batch = divide(band, tiles_down);
  Tile tile;
  tile.batch = min(batch, p.batches - 1);
  tile.top = modulo(band, tiles_down) * ROWS;
  tile.column = modulo(index, tiles_across) * 4 * QUADS;
  tile.first_read = tile.column - (QUADS == 2 && tile.column + 4 >= p.columns ? 4 : 0);
  tile.rows = batch < p.batches ? min(ROWS, p.rows - tile.top) : 0;
  tile.part = IS_SPLIT ? divide(local_index(), TILES_IN_GROUP) : 0;
  return tile;
}
