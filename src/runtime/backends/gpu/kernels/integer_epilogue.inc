// The end of a convolution of quantised values. C holds a factor for each output channel.

#include "wide.inc"
#include "rescale.inc"

uint result_of(USING uint sum, int channel) {
  uvec4 factor = read_quad(C, (p.c_start >> 2) + channel);
  if (ACTIVATION == SUMS_KEPT) return sum + factor.w;
  if (ACTIVATION == SUMS_TO_FLOAT) return bits_of(to_float(to_int(sum + factor.w)) * from_bits(factor.x));
  int value = steps_of(sum, factor, ACTIVATION - SUMS_RESCALED) + p.y_zero;
  return to_uint(clamp(value, to_int(p.activation.alpha), to_int(p.activation.beta)));
}

void finish_integers(USING uvec4 sums, int channel, int y_at, int count) {
  int last = channel + (has(Y_IN_QUADS) ? 3 : count - 1);
  // One at a time, since four rescalings at once take more registers than the smallest GPUs have.
  ROLLED for (int i = 0; i < 4; ++i) {
    sums = make_uvec4(sums.y, sums.z, sums.w, result_of(PASSING sums.x, min(channel + i, last)));
  }
  store_lanes(PASSING y_at, 1, count, sums);
}
