// As `order_key`, for the bits of a float32: both zeros have one key, NaN lies above infinity, and no key is 0.

#define KEY_OF_NAN 0xffffffffu

uint key_of_float(uint bits) {
  uint size = bits & 0x7fffffffu;
  return size > 0x7f800000u ? KEY_OF_NAN : bits > 0x80000000u ? ~bits : size | 0x80000000u;
}
