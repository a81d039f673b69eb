// Reading and writing operands of any storage type. It follows a kernel's PARAMETERS.

#define A_TYPE (TYPES & 7)
#define B_TYPE ((TYPES >> 3) & 7)
#define C_TYPE ((TYPES >> 6) & 7)
#define Y_TYPE ((TYPES >> 9) & 7)
#define has(flag) ((FLAGS & (flag)) != 0)
#define thread_index() (group_index() * GROUP_SIZE + local_index())

#define EACH(i, count) UNROLL for (int i = 0; i < count; ++i)
// A loop that goes four turns at a time, so that their reads overlap. The body is a macro of the index.
#define IN_FOURS(count, BODY)                                          \
  {                                                                    \
    int turn = 0;                                                      \
    for (; turn + 4 <= (count); turn += 4) EACH(n, 4) BODY((turn + n)) \
    ROLLED for (; turn < (count); ++turn) BODY(turn)                   \
  }
#define element(quad, i) (i == 0 ? quad.x : i == 1 ? quad.y : i == 2 ? quad.z : quad.w)
#define is_byte(type) ((type) >= TYPE_I8)

// One of a word's bytes, as an int32.
uint byte_of(uint word, int index, int type) {
  uint top = word << (24 - 8 * index);
  return type == TYPE_I8 ? to_uint(to_int(top) >> 24) : top >> 24;
}

uvec4 bytes_of(uint word, int type) {
  return make_uvec4(byte_of(word, 0, type), byte_of(word, 1, type), byte_of(word, 2, type), byte_of(word, 3, type));
}

uint word_of(uvec4 bytes) { return (bytes.x & 255u) | (bytes.y & 255u) << 8 | (bytes.z & 255u) << 16 | bytes.w << 24; }

// Dividing signed numbers takes a GPU many more instructions. Neither of these may be negative.
int divide(int a, int b) { return to_int(to_uint(a) / to_uint(b)); }
int modulo(int a, int b) { return a - divide(a, b) * b; }

// These give bits, which are those of a float32 for a half, so that integers pass unharmed.
// `lanes` reads `count` elements that lie `stride` apart, and repeats the last.
#define READERS(S)                                                                             \
  uint S##_bits(USING int at) {                                                                \
    if (S##_TYPE == TYPE_F16) return bits_of(HALF(S, at));                                     \
    if (is_byte(S##_TYPE)) return byte_of(read_word(S, at >> 2), at & 3, S##_TYPE);            \
    return read_word(S, at);                                                                   \
  }                                                                                            \
  uvec4 S##_nth_quad(USING int n) {                                                            \
    if (S##_TYPE == TYPE_F16) return bits_of4(HALF_QUAD(S, n));                                \
    if (is_byte(S##_TYPE)) return bytes_of(read_word(S, n), S##_TYPE);                         \
    return read_quad(S, n);                                                                    \
  }                                                                                            \
  uvec4 S##_quad(USING int at) { return S##_nth_quad(PASSING at >> 2); }                       \
  uvec4 S##_lanes(USING int at, int stride, int count) {                                       \
    if (has(S##_IN_QUADS)) return S##_quad(PASSING at);                                        \
    return make_uvec4(S##_bits(PASSING at), S##_bits(PASSING at + min(1, count - 1) * stride), \
                      S##_bits(PASSING at + min(2, count - 1) * stride),                       \
                      S##_bits(PASSING at + min(3, count - 1) * stride));                      \
  }
READERS(A)
READERS(B)
READERS(C)

#define load(S, at) from_bits(S##_bits(PASSING at))
#define load_quad(S, at) from_bits4(S##_quad(PASSING at))
#define load_lanes(S, at, stride, count) from_bits4(S##_lanes(PASSING at, stride, count))

float for_half(USING float x) {
  return has(SATURATE) && fabs(x) > 65504.0f && !isinf(x) ? sign(x) * 65504.0f : x;
}

vec4 for_halves(USING vec4 x) {
  return make_vec4(for_half(PASSING x.x), for_half(PASSING x.y), for_half(PASSING x.z), for_half(PASSING x.w));
}

void store_bits(USING int at, uint bits) {
  if (Y_TYPE == TYPE_F16) {
    store_half(at, for_half(PASSING from_bits(bits)));
  } else if (is_byte(Y_TYPE)) {
    store_byte(at, bits);
  } else {
    WORD(Y, at) = bits;
  }
}

void store_lanes(USING int at, int stride, int count, uvec4 bits) {
  if (!has(Y_IN_QUADS)) {
    store_bits(PASSING at, bits.x);
    if (count > 1) store_bits(PASSING at + stride, bits.y);
    if (count > 2) store_bits(PASSING at + 2 * stride, bits.z);
    if (count > 3) store_bits(PASSING at + 3 * stride, bits.w);
  } else if (Y_TYPE == TYPE_F16) {
    store_half_quad(at >> 2, for_halves(PASSING from_bits4(bits)));
  } else if (is_byte(Y_TYPE)) {
    WORD(Y, at >> 2) = word_of(bits);
  } else {
    QUAD(Y, at >> 2) = bits;
  }
}

#define INFINITE from_bits(0x7f800000u)
#define NOT_A_NUMBER from_bits(0x7fc00000u)

float max_or_nan(float a, float b) { return a > b || isnan(a) ? a : b; }
float min_or_nan(float a, float b) { return a < b || isnan(a) ? a : b; }

// The offset of an operand at five indices.
#define OFFSET(steps, i0, i1, i2, i3, i4)                                                                            \
  (steps.start + (i0) * steps.stride[0] + (i1) * steps.stride[1] + (i2) * steps.stride[2] + (i3) * steps.stride[3] + \
   (i4) * steps.stride[4])
