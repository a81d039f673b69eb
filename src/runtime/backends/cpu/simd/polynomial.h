#pragma once

#include "runtime/backends/cpu/simd/pack.h"
#ifdef PLUMB_MULTIPLIES_BY_LANE
#include "runtime/backends/cpu/simd/neon_tile.h"
#endif

namespace plumb::cpu::PLUMB_ISA {

/// The coefficients run from the highest power down. Declare it `static constexpr`.
template <int Count>
struct Polynomial {
  Vec terms[Count];

  constexpr Polynomial(auto... coefficients) : terms{in_each_lane(coefficients, detail::Lanes{})...} {}

  template <int Parts>
  PLUMB_INLINE Pack<Parts> operator()(const Pack<Parts>& x) const {
    return from<1>(x, terms[0]);
  }

 private:
  template <int... Index>
  static constexpr Vec in_each_lane(float value, std::integer_sequence<int, Index...>) {
    return Vec{static_cast<Lane>(Index >= 0 ? value : 0)...};
  }

  template <int Term, int Parts>
  PLUMB_INLINE Pack<Parts> from(const Pack<Parts>& x, const auto& sum) const {
#ifdef PLUMB_MULTIPLIES_BY_LANE
    // Arm's multiply-add overwrites its addend. Loading that afresh spares the vector pipes a copy.
    const auto addend = Pack<Parts>::of([&](int) { return load_near<16 * Term, Vec>(terms); });
#else
    const Vec addend = terms[Term];
#endif
    if constexpr (Term + 1 == Count) {
      return mul_add(x, sum, addend);
    } else {
      return from<Term + 1>(x, mul_add(x, sum, addend));
    }
  }
};

template <class... Coefficients>
Polynomial(Coefficients...) -> Polynomial<sizeof...(Coefficients)>;

}  // namespace plumb::cpu::PLUMB_ISA
