// The ends of the operators on quantised values, which round exactly as the reference kernels do.

// TFLite's rounded high product, and then its rounded shift.
uvec2 times_fixed_point(int sum, int mantissa, int exponent) {
  uvec2 product = times(widen(to_int(to_uint(sum) << max(exponent, 0))), widen(mantissa));
  uvec2 high = shifted_right(plus(product, widen(1 << 30)), 31u);
  if (exponent >= 0) return high;
  uvec2 half_step = widen((1 << (-exponent - 1)) - (is_negative(high) ? 1 : 0));
  return shifted_right(plus(high, half_step), to_uint(-exponent));
}

// The product as float64 would have it, with halves away from zero. The factor is mantissa * 2^(exponent - 62).
uvec2 times_half_away(int sum, uvec2 mantissa, int exponent) {
  if (sum == 0) return widen(0);
  uint size = magnitude(widen(sum)).x;
  int spare = leading_zeros(size);
  size <<= spare;
  uvec2 top = plus(times(make_uvec2(mantissa.y, 0u), make_uvec2(size, 0u)), make_uvec2(high_product(mantissa.x, size), 0u));
  // Rounding to 53 bits can turn a near tie into a tie.
  top = plus(top, widen(top.y >= 0x20000000u ? 256 : 128));
  uvec2 steps = shifted_right(plus(shifted_right(top, to_uint(29 + spare - exponent)), widen(1)), 1u);
  return sum < 0 ? negated(steps) : steps;
}

// `first` and `second` are the lowest and the highest value.
uvec2 quantize_one(USING uvec2 steps, uvec2 zero_point) {
  uvec2 q = plus(steps, zero_point);
  return is_less(q, widen(p.first)) ? widen(p.first) : is_less(q, widen(p.second)) ? q : widen(p.second);
}

// NaN takes the lowest value.
uvec2 nearest_steps(float x) { return isnan(x) ? widen(-(1 << 30)) : widen(to_int(clamp(rint(x), -1e9f, 1e9f))); }

// A holds sums. B leads to a factor: two words of mantissa, an exponent, and what is added to the sum first.
uvec2 rescaled(USING ivec4 at) {
  uvec4 factor = read_quad(B, at.y >> 2);
  int sum = to_int(read_word(A, at.x) + factor.w);
  uvec2 steps;
  if (OPERATION == OP_RESCALE_FIXED_POINT) {
    steps = times_fixed_point(sum, to_int(factor.x), to_int(factor.z));
  } else if (OPERATION == OP_RESCALE_HALF_AWAY) {
    steps = times_half_away(sum, factor.xy, to_int(factor.z));
  } else {
    steps = nearest_steps(to_float(sum) * from_bits(factor.x));
  }
  return quantize_one(PASSING steps, C_wide(PASSING at.z));
}

// C is the zero point, except that for a pair of quantised values it is a table of bytes with a row for each value of A.
uvec2 on_quantized(USING ivec4 at) {
  if (OPERATION >= OP_RESCALE_HALF_EVEN) return rescaled(PASSING at);
  uvec2 a = A_wide(PASSING at.x);
  uint b = B_wide(PASSING at.y).x;
  if (OPERATION == OP_BYTE_PAIR) {
    int entry = to_int(((a.x & 255u) << 8) | (b & 255u));
    return wrapped(make_uvec2(read_word(C, at.z + (entry >> 2)) >> (8 * (entry & 3)), 0u), 8, p.second != 0);
  }
  uvec2 zero_point = C_wide(PASSING at.z);
  if (OPERATION == OP_QUANTIZE) {
    return quantize_one(PASSING nearest_steps(quotient_of(from_bits(a.x), from_bits(b))), zero_point);
  }
  return make_uvec2(bits_of(as_real(plus(a, negated(zero_point))) * from_bits(b)), 0u);
}
