#pragma once

#include "runtime/backends/cpu/simd/vec.h"

namespace plumb::cpu::PLUMB_ISA {

/// Several vectors that go through each operation together. A polynomial is one long chain of dependent operations,
/// and a core looks too few instructions ahead to overlap such chains unless they are interleaved.
template <int Count>
struct Pack {
  Vec parts[Count];

  /// Part j is `make(j)`.
  template <class Make>
  PLUMB_INLINE static Pack of(Make make) {
    Pack pack;
    PLUMB_UNROLL for (int j = 0; j < Count; ++j) pack.parts[j] = make(j);
    return pack;
  }
};

PLUMB_INLINE Vec part(float x, int /*j*/) { return splat(x); }
PLUMB_INLINE Vec part(Vec x, int /*j*/) { return x; }
template <int Count>
PLUMB_INLINE Vec part(const Pack<Count>& x, int j) {
  return x.parts[j];
}

/// Applies `function` part by part. The other arguments may also be single vectors or numbers.
template <class Function, int Count, class... Rest>
PLUMB_INLINE Pack<Count> each(Function function, const Pack<Count>& first, const Rest&... rest) {
  Pack<Count> pack;
  PLUMB_UNROLL for (int j = 0; j < Count; ++j) pack.parts[j] = function(first.parts[j], part(rest, j)...);
  return pack;
}

template <int Count>
PLUMB_INLINE Pack<Count> operator+(const Pack<Count>& x, const auto& y) {
  return each([](Vec a, Vec b) { return a + b; }, x, y);
}
template <int Count>
PLUMB_INLINE Pack<Count> operator-(const Pack<Count>& x, const auto& y) {
  return each([](Vec a, Vec b) { return a - b; }, x, y);
}
template <int Count>
PLUMB_INLINE Pack<Count> operator*(const Pack<Count>& x, const auto& y) {
  return each([](Vec a, Vec b) { return a * b; }, x, y);
}
template <int Count>
PLUMB_INLINE Pack<Count> operator/(const Pack<Count>& x, const auto& y) {
  return each([](Vec a, Vec b) { return a / b; }, x, y);
}
template <int Count>
PLUMB_INLINE Pack<Count> operator-(const Pack<Count>& x) {
  return each([](Vec a) { return -a; }, x);
}
template <int Count>
PLUMB_INLINE Pack<Count> mul_add(const Pack<Count>& x, const auto& y, const auto& z) {
  return each([](Vec a, Vec b, Vec c) { return mul_add(a, b, c); }, x, y, z);
}
template <int Count>
PLUMB_INLINE Pack<Count> at_least(const Pack<Count>& x, float bound) {
  return each([](Vec a, Vec b) { return at_least(a, b); }, x, bound);
}
template <int Count>
PLUMB_INLINE Pack<Count> at_most(const Pack<Count>& x, float bound) {
  return each([](Vec a, Vec b) { return at_most(a, b); }, x, bound);
}
template <int Count>
PLUMB_INLINE Pack<Count> abs(const Pack<Count>& x) {
  return each([](Vec a) { return abs(a); }, x);
}
/// `negative` where x < 0, and x elsewhere.
template <int Count>
PLUMB_INLINE Pack<Count> if_negative(const Pack<Count>& x, const Pack<Count>& negative) {
  return each([](Vec a, Vec b) { return a < Vec{} ? b : a; }, x, negative);
}
template <int Count>
PLUMB_INLINE Pack<Count> with_sign_of(const Pack<Count>& magnitude, const Pack<Count>& x) {
  return each([](Vec a, Vec b) { return from_bits(bits_of(abs(a)) | (bits_of(b) & bits_of(splat(-0.0F)))); }, magnitude,
              x);
}

/// Calls `body(pack, first, count)` for the packs of a row, which are wide while they can be. `count` is how many
/// lanes of each part are real.
template <class Body>
PLUMB_INLINE void for_each_pack(const Real* row, int64_t length, Body body) {
  int64_t first = 0;
  for (; first + 4 * lanes <= length; first += 4 * lanes) {
    body(Pack<4>::of([&](int j) { return load(row + first + j * lanes); }), first, lanes);
  }
  if (first + 2 * lanes <= length) {
    body(Pack<2>::of([&](int j) { return load(row + first + j * lanes); }), first, lanes);
    first += 2 * lanes;
  }
  for (; first < length; first += lanes) {
    const int count = static_cast<int>(min<int64_t>(lanes, length - first));
    body(Pack<1>{load(row + first, count)}, first, count);
  }
}

template <int Count>
PLUMB_INLINE void store(Real* to, const Pack<Count>& x, int count) {
  PLUMB_UNROLL for (int j = 0; j < Count; ++j) store(to + j * lanes, x.parts[j], count);
}

}  // namespace plumb::cpu::PLUMB_ISA
