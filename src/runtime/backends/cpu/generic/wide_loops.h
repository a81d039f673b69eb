#pragma once

#include "runtime/backends/cpu/kernels/kernels.h"
#include "runtime/platform/cpu_features.h"

// Plain loops are compiled for any processor of their family, which on x86 has only SSE2. A few are worth another
// copy.
namespace plumb::cpu {

#ifdef __x86_64__
inline bool allows_avx2(const Kernels& kernels) { return kernels.lanes >= 8 && cpu_features().avx2; }

template <auto Loop, class... Arguments>
[[gnu::target("avx2"), gnu::flatten]] auto in_avx2(Arguments... arguments) {
  return Loop(arguments...);
}

template <auto Loop, class... Arguments>
[[gnu::target("avx512f,avx512bw,avx512vl"), gnu::flatten]] auto in_avx512(Arguments... arguments) {
  return Loop(arguments...);
}
#endif

/// The function `Loop`, in the widest vectors that go with `kernels`. A loop that only `compares` also gets AVX-512,
/// whose masks spare it the narrowing of its results.
template <auto Loop, bool compares = false>
decltype(Loop) widest([[maybe_unused]] const Kernels& kernels) {
#ifdef __x86_64__
  return [&]<class Result, class... Arguments>(Result (*plain)(Arguments...)) -> decltype(Loop) {
    if constexpr (compares) {
      if (kernels.lanes >= 16 && cpu_features().avx512_vnni) return in_avx512<Loop, Arguments...>;
    }
    return allows_avx2(kernels) ? in_avx2<Loop, Arguments...> : plain;
  }(Loop);
#else
  return Loop;
#endif
}

}  // namespace plumb::cpu
