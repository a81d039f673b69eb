// How an exact sum becomes a number of quantisation steps. Each rule rounds exactly as the reference kernels do.

// Past any quantised value, and far enough from overflow to take a zero point.
#define MOST_STEPS 0x40000000

// TFLite's rounded high product, and then its rounded shift.
int times_fixed_point(int sum, uint mantissa, int exponent) {
  uint raised = to_uint(sum) << max(exponent, 0);
  uint low = raised * mantissa + 0x40000000u;
  uint top = high_product(raised, mantissa) - (to_int(raised) < 0 ? mantissa : 0u) + (low < 0x40000000u ? 1u : 0u);
  int high = to_int(top << 1 | low >> 31);
  int shift = max(-exponent, 0);
  int mask = to_int((1u << shift) - 1u);
  int steps = (high >> shift) + ((high & mask) > (mask >> 1) + (high < 0 ? 1 : 0) ? 1 : 0);
  return clamp(steps, -MOST_STEPS, MOST_STEPS);
}

// The product as float64 would have it, with halves away from zero. The factor is mantissa * 2^(exponent - 62).
int times_half_away(int sum, uvec2 mantissa, int exponent) {
  if (sum == 0) return 0;
  uint size = magnitude(widen(sum)).x;
  int spare = leading_zeros(size);
  size <<= spare;
  uvec2 top = plus(times(make_uvec2(mantissa.y, 0u), make_uvec2(size, 0u)), make_uvec2(high_product(mantissa.x, size), 0u));
  // Rounding to 53 bits can turn a near tie into a tie.
  top = plus(top, widen(top.y >= 0x20000000u ? 256 : 128));
  uvec2 steps = shifted_right(plus(shifted_right(top, to_uint(29 + spare - exponent)), widen(1)), 1u);
  int bounded = to_int(steps.y == 0u ? min(steps.x, to_uint(MOST_STEPS)) : to_uint(MOST_STEPS));
  return sum < 0 ? -bounded : bounded;
}

// NaN takes the lowest value.
int nearest_steps(float x) { return isnan(x) ? -MOST_STEPS : to_int(clamp(rint(x), -1e9f, 1e9f)); }

// A factor is two words of mantissa, an exponent, and what is added to the sum first.
int steps_of(uint plain_sum, uvec4 factor, int rounding) {
  int sum = to_int(plain_sum + factor.w);
  if (rounding == FIXED_POINT) return times_fixed_point(sum, factor.x, to_int(factor.z));
  if (rounding == HALF_AWAY) return times_half_away(sum, factor.xy, to_int(factor.z));
  return nearest_steps(to_float(sum) * from_bits(factor.x));
}
