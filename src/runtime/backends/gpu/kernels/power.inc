// Powers and roots. A driver's own are a few ulp off, so that 10^2 is less than 100 and a Cast behind it gives 99.

// (mantissa.y + mantissa.x / 2^32) / 2^31 * 2^exponent, with the mantissa's top bit set.
STRUCT(LongFloat) {
  uvec2 mantissa;
  int exponent;
};

uvec2 plus_word(uvec2 a, uint b) { return make_uvec2(a.x + b, a.y + (a.x + b < b ? 1u : 0u)); }

LongFloat long_product(LongFloat a, LongFloat b) {
  uvec2 m = make_uvec2(a.mantissa.y * b.mantissa.y, high_product(a.mantissa.y, b.mantissa.y));
  m = plus_word(plus_word(m, high_product(a.mantissa.y, b.mantissa.x)), high_product(a.mantissa.x, b.mantissa.y));
  bool carries = m.y >= 0x80000000u;
  LongFloat y;
  y.mantissa = carries ? m : make_uvec2(m.x << 1, (m.y << 1) | (m.x >> 31));
  y.exponent = a.exponent + b.exponent + (carries ? 1 : 0);
  return y;
}

// For a positive, normal `a` and 0 < n < 256. It is rounded once, and is 0 below the normal floats.
float whole_power(float a, int n) {
  LongFloat base;
  base.mantissa = make_uvec2(0u, significand_of(a) << 8);
  base.exponent = exponent_of(a) - 127;
  LongFloat y;
  y.mantissa = make_uvec2(0u, 0x80000000u);
  y.exponent = 0;
  for (; n != 0; n >>= 1) {
    if ((n & 1) != 0) y = long_product(y, base);
    base = long_product(base, base);
  }
  if (!is_normal_exponent(y.exponent + 127)) return y.exponent < 0 ? 0.0f : INFINITE;
  uint breaks_tie = y.mantissa.x != 0u ? 1u : (y.mantissa.y >> 8) & 1u;
  uint rounded = (y.mantissa.y >> 8) + (((y.mantissa.y & 0xffu) + 0x7fu + breaks_tie) >> 8);
  return from_bits((to_uint(y.exponent + 126) << 23) + rounded);
}

// For a positive `a`. A whole power of `a`, or of a whole square, cube or fourth root of it, is computed as such.
float positive_power(float a, float b) {
  float logarithm = log2(a);
  for (int degree = 1; degree <= 4; ++degree) {
    float n = fabs(b) * to_float(degree);
    if (n != floor(n) || n >= 256.0f) continue;
    float root = degree == 1 ? a : rint(exp2(logarithm / to_float(degree)));
    if (!is_normal_exponent(exponent_of(root)) || whole_power(root, degree) != a) break;
    float y = whole_power(root, to_int(n));
    return b < 0.0f ? quotient_of(1.0f, y) : y;
  }
  return exp2(b * logarithm);
}

float power(float a, float b) {
  if (b == 0.0f || a == 1.0f) return 1.0f;
  if (b == 2.0f) return a * a;
  if (isnan(a) || isnan(b) || (a < 0.0f && a != -INFINITE && b != floor(b))) return NOT_A_NUMBER;
  float size = fabs(a);
  bool is_extreme = size == 0.0f || size == INFINITE || fabs(b) == INFINITE;
  float magnitude = size == 1.0f ? 1.0f : !is_extreme ? positive_power(size, b) : (size > 1.0f) == (b > 0.0f) ? INFINITE : 0.0f;
  bool is_odd = b == floor(b) && 0.5f * b != floor(0.5f * b);
  return from_bits(bits_of(magnitude) | (is_odd ? bits_of(a) & 0x80000000u : 0u));
}

// The root of a square is exact.
float square_root(float a) {
  if (a < 0.0f) return NOT_A_NUMBER;
  float whole = rint(sqrt(a));
  return whole * whole == a ? whole : sqrt(a);
}
