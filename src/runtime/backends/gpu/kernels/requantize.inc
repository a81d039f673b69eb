// The elementwise operators on quantised values.

// `first` and `second` are the lowest and the highest value.
uvec2 quantize_one(USING int steps, uvec2 zero_point) { return widen(clamp(steps + to_int(zero_point.x), p.first, p.second)); }

// C is the zero point, except that for a pair of quantised values it is a table of bytes with a row for each value of A.
uvec2 on_quantized(USING ivec4 at) {
  uvec2 a = A_wide(PASSING at.x);
  if (OPERATION >= OP_RESCALE) {
    return quantize_one(PASSING steps_of(a.x, read_quad(B, at.y >> 2), OPERATION - OP_RESCALE), C_wide(PASSING at.z));
  }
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
