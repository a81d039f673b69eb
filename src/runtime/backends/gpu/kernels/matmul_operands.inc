// Where a batch of matrix products finds its operands.

PARAMETERS(MatMulParameters)
#include "access.inc"
#include "activation.inc"
#include "epilogue.inc"

#define TAPS_DOWN 1
#define TAPS_ACROSS 1
#define B_ROW p.b.row
#define ROW_OF(m, batch, index) \
  (m.start + (index) * m.row + modulo(batch, p.inner_batches) * m.inner + divide(batch, p.inner_batches) * m.outer)
#define or_zeros(at) (at)
#define scaled(sums) (has(HAS_SCALE) ? bits_of4(from_bits4(sums) * p.scale) : (sums))

ivec4 locate(USING int batch, int row) { return make_ivec4(ROW_OF(p.a, batch, row), 0, 0, 0); }
int a_start(USING ivec4 origin, int down, int across) { return origin.x; }
int b_start(USING int batch) { return ROW_OF(p.b, batch, 0); }
ivec2 places_of(USING int batch, int row) { return make_ivec2(ROW_OF(p.c, batch, row), ROW_OF(p.y, batch, row)); }

#include "finish_quad.inc"
