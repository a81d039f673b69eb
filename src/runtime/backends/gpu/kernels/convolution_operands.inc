// Where a convolution finds the operands of its product.

PARAMETERS(WindowParameters)
#include "access.inc"
#include "activation.inc"
#include "epilogue.inc"
#include "pixels.inc"

// Padding is read from the zeros that start each block, since a branch would keep the reads from overlapping.
#define or_zeros(at) max(at, 0)
#define scaled(sums) (sums)

int b_start(USING int group) { return p.b_start + group * (TAPS_DOWN * TAPS_ACROSS * p.depth + 1) * p.b_row; }

#include "finish_quad.inc"
