// A tiled matrix product whose rows are found by the including file, which makes it a MatMul or a convolution.
//
// A thread keeps its tile in registers and reads quads. Neighbours take neighbouring columns, so they read B together
// and share each read of A. Nothing is staged in shared memory, which on phones is only more cache. A product with too
// few tiles to fill a device splits its depth among the threads of a group.

#define IS_SPLIT (TILE == TILE_SPLIT || TILE == TILE_ROW)
#define MOST_ROWS 8
#define ROWS (TILE == TILE_ROW ? 1 : TILE == TILE_LARGE ? 8 : 4)
#define QUADS (IS_SPLIT ? 1 : 2)
#define SPLIT (IS_SPLIT ? DEPTH_SPLIT : 1)
#define TILES_IN_GROUP (GROUP_SIZE / SPLIT)
#define EACH(i, count) UNROLL for (int i = 0; i < count; ++i)

SHARED(uvec4 parts[4 * GROUP_SIZE])

KERNEL {
  BIND_SHARED(uvec4 parts[4 * GROUP_SIZE])
  int part = local_index() / TILES_IN_GROUP;
  int tile = group_index() * TILES_IN_GROUP + local_index() % TILES_IN_GROUP;
  int tiles_across = (p.columns + 4 * QUADS - 1) / (4 * QUADS);
  int tiles_down = (p.rows + ROWS - 1) / ROWS;
  int column = tile % tiles_across * 4 * QUADS;
  int top = tile / tiles_across % tiles_down * ROWS;
  int batch = tile / tiles_across / tiles_down;
  // A spare thread repeats another's work, since it must reach the barrier.
  bool is_spare = batch >= p.batches;
  batch = min(batch, p.batches - 1);

  ivec4 origins[MOST_ROWS];
  uvec4 sums[MOST_ROWS][2];
  EACH(r, ROWS) {
    origins[r] = locate(PASSING batch, min(top + r, p.rows - 1));
    EACH(q, QUADS) sums[r][q] = repeated(0u);
  }
  int second_quad = column + 4 < p.columns ? 4 : 0;
  int b_at = b_start(PASSING batch) + column;
  int quad_depth = has(A_IN_QUADS) ? p.depth & ~3 : 0;

  for (int tap = 0; tap < TAPS; ++tap, b_at += p.depth * B_ROW) {
    int a_at[MOST_ROWS];
    EACH(r, ROWS) a_at[r] = a_start(PASSING origins[r], tap);
    if (has(A_IN_QUADS)) {
      for (int k = 4 * part; k < quad_depth; k += 4 * SPLIT) {
        uvec4 a[MOST_ROWS];
        EACH(r, ROWS) {
          a[r] = repeated(0u);
          if (a_at[r] >= 0) a[r] = A_quad(PASSING a_at[r] + k);
        }
        EACH(q, QUADS) {
          int at = b_at + k * B_ROW + q * second_quad;
          uvec4 b0 = B_quad(PASSING at);
          uvec4 b1 = B_quad(PASSING at + B_ROW);
          uvec4 b2 = B_quad(PASSING at + 2 * B_ROW);
          uvec4 b3 = B_quad(PASSING at + 3 * B_ROW);
          EACH(r, ROWS) {
            sums[r][q] = multiply_add(a[r].yyyy, b1, multiply_add(a[r].xxxx, b0, sums[r][q]));
            sums[r][q] = multiply_add(a[r].wwww, b3, multiply_add(a[r].zzzz, b2, sums[r][q]));
          }
        }
      }
    }
    if (has(DEPTH_TAIL)) {
      for (int k = quad_depth + part; k < p.depth; k += SPLIT) {
        uvec4 b[2];
        EACH(q, QUADS) b[q] = B_quad(PASSING b_at + k * B_ROW + q * second_quad);
        EACH(r, ROWS) {
          uint a = 0u;
          if (a_at[r] >= 0) a = A_bits(PASSING a_at[r] + k * p.a_step);
          EACH(q, QUADS) sums[r][q] = multiply_add(repeated(a), b[q], sums[r][q]);
        }
      }
    }
  }

  if (IS_SPLIT) {
    EACH(r, ROWS) parts[r * GROUP_SIZE + local_index()] = sums[r][0];
    sync_group();
    // Each of the first parts finishes one row.
    if (is_spare || part >= ROWS || top + part >= p.rows) return;
    int first = part * GROUP_SIZE + local_index() % TILES_IN_GROUP;
    uvec4 sum = parts[first];
    EACH(i, DEPTH_SPLIT - 1) sum = add(sum, parts[first + (i + 1) * TILES_IN_GROUP]);
    if (has(HAS_BIAS)) sum = add(sum, B_quad(PASSING b_at));
    finish_row(PASSING sum, batch, top + part, column);
  } else if (!is_spare) {
    EACH(q, QUADS) {
      uvec4 bias = repeated(0u);
      if (has(HAS_BIAS)) bias = B_quad(PASSING b_at + q * second_quad);
      EACH(r, ROWS) {
        bool is_inside = top + r < p.rows && column + 4 * q < p.columns;
        if (is_inside) finish_row(PASSING add(sums[r][q], bias), batch, top + r, column + 4 * q);
      }
    }
  }
}
