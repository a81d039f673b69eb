// The sums of group_product.inc in each thread's own registers, as the TILE of 8 by 8.

#include "tile.inc"

#define SUMS_WHOLE_DEPTH
#define STAGED_QUADS 4

SHARED(uvec4 staged_a[STAGED_QUADS * GROUP_SIZE])
SHARED(uvec4 staged_b[STAGED_QUADS * GROUP_SIZE])
#define BIND_STAGE                                       \
  BIND_SHARED(uvec4 staged_a[STAGED_QUADS * GROUP_SIZE]) \
  BIND_SHARED(uvec4 staged_b[STAGED_QUADS * GROUP_SIZE])

#define START_SUMS          \
  uvec4 sums[MOST_ROWS][2]; \
  EACH(r, ROWS) EACH(q, QUADS) sums[r][q] = repeated(0u);

#define Staged uvec4
#define read_staged(S, n) S##_nth_quad(PASSING n)
// Both are laid out so that neighbouring threads read neighbouring quads, which lie in different banks.
#define STAGE(i, a_quad, b_quad)                                                  \
  {                                                                               \
    staged_a[i * GROUP_SIZE + (t & 7) * 8 + (t >> 3)] = a_quad;                   \
    staged_b[i * GROUP_SIZE + (t & 48) + (t & 1) * 8 + ((t & 15) >> 1)] = b_quad; \
  }

#define ADD_STAGED(count)                                                                                \
  ROLLED for (int at = 0; at < count * GROUP_SIZE; at += GROUP_SIZE) {                                   \
    uvec4 b[4][2];                                                                                       \
    EACH(i, 4) EACH(q, QUADS) b[i][q] = staged_b[at + i * QUADS_ACROSS + q * 8 + (t & 7)];               \
    EACH(r, ROWS) {                                                                                      \
      uvec4 a = staged_a[at + r * 8 + (t >> 3)];                                                         \
      EACH(q, QUADS) EACH(i, 4) sums[r][q] = multiply_add(repeated(element(a, i)), b[i][q], sums[r][q]); \
    }                                                                                                    \
  }
