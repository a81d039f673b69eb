// Sums of products, and what happens to them on the way out. Integers wrap and take no activation.

#define SUMS_INTEGERS (A_TYPE >= TYPE_I32)

uvec4 multiply_add(uvec4 a, uvec4 b, uvec4 sum) {
  if (SUMS_INTEGERS) return a * b + sum;
  return bits_of4(from_bits4(a) * from_bits4(b) + from_bits4(sum));
}

uvec4 add(uvec4 a, uvec4 b) { return SUMS_INTEGERS ? a + b : bits_of4(from_bits4(a) + from_bits4(b)); }
uvec4 repeated(uint bits) { return make_uvec4(bits, bits, bits, bits); }

void finish(USING uvec4 sums, int c_at, int y_at, int count) {
  if (!SUMS_INTEGERS) {
    vec4 x = from_bits4(sums);
    vec4 residual = splat(0.0f);
    if (has(RESIDUAL_FIRST | RESIDUAL_LAST)) residual = load_lanes(C, c_at, 1, count);
    if (has(RESIDUAL_FIRST)) x += residual;
    x = activate4(ACTIVATION, x, p.activation);
    if (has(RESIDUAL_LAST)) x += residual;
    sums = bits_of4(x);
  }
  store_lanes(PASSING y_at, 1, count, sums);
}
