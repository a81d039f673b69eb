// Division that rounds as the CPU's does. A GPU's own may be 2.5 ulp off, so that 41 / 41 is less than 1 and a Floor or
// a Quantize behind it gives another whole number.

int exponent_of(float x) { return to_int((bits_of(x) >> 23) & 0xffu); }
uint significand_of(float x) { return (bits_of(x) & 0x7fffffu) | 0x800000u; }
bool is_normal_exponent(int exponent) { return exponent > 0 && exponent < 255; }

float quotient_of(float a, float b) {
  uint above = significand_of(a);
  uint below = significand_of(b);
  int shift = above < below ? 24 : 23;
  int exponent = exponent_of(a) - exponent_of(b) + 150 - shift;
  if (!is_normal_exponent(exponent_of(a)) || !is_normal_exponent(exponent_of(b)) || !is_normal_exponent(exponent)) {
    return a / b;
  }
  // The guess is a little too low. Its remainder is small, so it is exact although both terms wrap.
  uint guess = to_uint(to_float(above) / to_float(below) * to_float(1 << shift)) - 16u;
  uint rest = (above << shift) - guess * below;
  uint rounded = guess + (2u * rest + below) / (2u * below);
  return from_bits(((bits_of(a) ^ bits_of(b)) & 0x80000000u) | ((to_uint(exponent - 1) << 23) + rounded));
}
