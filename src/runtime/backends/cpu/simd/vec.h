#pragma once

// The kernels are compiled once per instruction set, each time into the namespace PLUMB_ISA. They call no inline
// function from outside that namespace, since the linker might keep the AVX-512 copy of it for everyone.
//
// An instruction set's header gives `Real` (an element in memory), `lanes`, `registers`, `Vec`, `splat`, `mul_add`,
// `accumulate`, `square_root`, partial loads and stores of 1 to `lanes` elements, and `at_least` and `at_most`, which
// keep a NaN in their first argument.

#include <cstdint>
#include <type_traits>
#include <utility>

#define PLUMB_INLINE [[gnu::always_inline]] inline
#define PLUMB_UNROLL _Pragma("GCC unroll 36")

#include PLUMB_ISA_HEADER

namespace plumb::cpu::PLUMB_ISA {

using Lane = std::remove_cvref_t<decltype(Vec{}[0])>;
using Word = std::conditional_t<sizeof(Real) == 2, int16_t, int32_t>;
using Bits = Word __attribute__((vector_size(sizeof(Vec))));
// clang honours a lowered alignment on a typedef, but drops it from an alias declaration.
typedef Lane UnalignedVec __attribute__((vector_size(sizeof(Vec)), aligned(sizeof(Real))));

constexpr float infinity = __builtin_inff();

template <class T>
PLUMB_INLINE constexpr T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
PLUMB_INLINE constexpr T max(T a, T b) {
  return a < b ? b : a;
}

PLUMB_INLINE Vec load(const Real* from) { return *reinterpret_cast<const UnalignedVec*>(from); }
PLUMB_INLINE void store(Real* to, Vec x) { *reinterpret_cast<UnalignedVec*>(to) = x; }
PLUMB_INLINE Vec load(const Real* from, int count) { return count == lanes ? load(from) : load_partial(from, count); }
PLUMB_INLINE void store(Real* to, Vec x, int count) { count == lanes ? store(to, x) : store_partial(to, x, count); }

PLUMB_INLINE Vec splat_at(const Real* from) { return splat(__builtin_bit_cast(Lane, *from)); }

PLUMB_INLINE Bits bits_of(Vec x) { return __builtin_bit_cast(Bits, x); }
PLUMB_INLINE Vec from_bits(Bits x) { return __builtin_bit_cast(Vec, x); }
PLUMB_INLINE Vec mul_add(Vec a, float b, Vec c) { return mul_add(a, splat(b), c); }
PLUMB_INLINE Vec clamp(Vec x, Vec low, Vec high) { return at_most(at_least(x, low), high); }
PLUMB_INLINE Vec abs(Vec x) { return from_bits(bits_of(x) & ~bits_of(splat(-0.0F))); }

#ifdef PLUMB_BOUNDS_KEEP_ANY_NAN
constexpr bool bounds_keep_any_nan = true;
#else
constexpr bool bounds_keep_any_nan = false;
#endif
// NOLINTBEGIN(misc-redundant-expression): these two give NaN if either argument is NaN.
PLUMB_INLINE Vec maximum(Vec a, Vec b) {
  return bounds_keep_any_nan ? at_least(a, b) : from_bits(bits_of(at_least(a, b)) | (b != b));
}
PLUMB_INLINE Vec minimum(Vec a, Vec b) {
  return bounds_keep_any_nan ? at_most(a, b) : from_bits(bits_of(at_most(a, b)) | (b != b));
}
// NOLINTEND(misc-redundant-expression)
namespace detail {

using Lanes = std::make_integer_sequence<int, lanes>;

template <int... Index>
PLUMB_INLINE Bits lane_numbers(std::integer_sequence<int, Index...>) {
  return Bits{Index...};
}
template <int First, int... Index>
PLUMB_INLINE Vec zip(Vec a, Vec b, std::integer_sequence<int, Index...>) {
  return __builtin_shufflevector(a, b, (First + Index / 2 + Index % 2 * lanes)...);
}
template <int Distance, int... Index>
PLUMB_INLINE Vec swap_lanes(Vec x, std::integer_sequence<int, Index...>) {
  return __builtin_shufflevector(x, x, (Index ^ Distance)...);
}

}  // namespace detail

/// a0 b0 a1 b1 ... from the lower or the upper halves.
PLUMB_INLINE Vec zip_low(Vec a, Vec b) { return detail::zip<0>(a, b, detail::Lanes{}); }
PLUMB_INLINE Vec zip_high(Vec a, Vec b) { return detail::zip<lanes / 2>(a, b, detail::Lanes{}); }

PLUMB_INLINE Bits lane_numbers() { return detail::lane_numbers(detail::Lanes{}); }

/// The first `count` lanes of `x`, and the others of `fill`.
PLUMB_INLINE Vec keep_first(Vec x, int count, Vec fill) { return lane_numbers() < static_cast<Word>(count) ? x : fill; }

/// All lanes combined, in every lane.
template <int Distance = lanes / 2, class Combine>
PLUMB_INLINE Vec across_lanes(Vec x, Combine combine) {
  x = combine(x, detail::swap_lanes<Distance>(x, detail::Lanes{}));
  if constexpr (Distance > 1) return across_lanes<Distance / 2>(x, combine);
  return x;
}

PLUMB_INLINE Vec sum_of_lanes(Vec x) {
  return across_lanes(x, [](Vec a, Vec b) { return a + b; });
}

/// Calls `body(first, count)` for the vectors of a row. `count` is a constant for all but a last, partial one.
template <class Body>
PLUMB_INLINE void for_each_vector(int64_t length, Body body) {
  int64_t first = 0;
  for (; first + lanes <= length; first += lanes) body(first, lanes);
  if (first < length) body(first, static_cast<int>((length - first) & (lanes - 1)));
}

/// Stores `value(first, count)` for the vectors of a row. Four are computed before any is stored, so that their loads
/// overlap on an in-order core although the row may be one of the inputs.
template <class Value>
PLUMB_INLINE void fill_row(int64_t length, Real* to, Value value) {
  int64_t done = 0;
  for (; sizeof(Vec) == 16 && done + 4 * lanes <= length; done += 4 * lanes) {
    Vec values[4];
    PLUMB_UNROLL for (int j = 0; j < 4; ++j) values[j] = value(done + j * lanes, lanes);
    PLUMB_UNROLL for (int j = 0; j < 4; ++j) store(to + done + j * lanes, values[j]);
  }
  for_each_vector(length - done, [&](int64_t i, int count) { store(to + done + i, value(done + i, count), count); });
}

}  // namespace plumb::cpu::PLUMB_ISA
