#pragma once

#include "runtime/backends/cpu/kernels/kernels.h"
#include "runtime/backends/cpu/simd/vec.h"
#include "runtime/core/build_parts.h"

// This instruction set's entries of `Kernels`, where they are described.
namespace plumb::cpu::PLUMB_ISA {

using ConstRows = RowsOf<const Real>;
using Rows = RowsOf<Real>;
using BroadcastRows = BroadcastRowsOf<Real>;
using GemmInput = GemmInputOf<Real>;
using Gemm = GemmOf<Real>;
using WindowRows = WindowRowsOf<Real>;
using PointMatrices = PointMatricesOf<Real>;
using WinogradProduct = WinogradProductOf<Real>;
using WinogradOutput = WinogradOutputOf<Real>;
using NormRows = NormRowsOf<Real>;

template <class Pointer>
using Kernel = std::remove_pointer_t<Pointer>;

Kernel<decltype(KernelsOf<Real>::gemm)> gemm;
Kernel<decltype(KernelsOf<Real>::window)> window;
Kernel<decltype(KernelsOf<Real>::winograd_input)> winograd_input;
Kernel<decltype(KernelsOf<Real>::winograd_filter)> winograd_filter;
Kernel<decltype(KernelsOf<Real>::winograd_multiply)> winograd_multiply;
Kernel<decltype(KernelsOf<Real>::winograd_output)> winograd_output;
Kernel<decltype(KernelsOf<Real>::activate)> activate;
Kernel<decltype(KernelsOf<Real>::arithmetic)> arithmetic;
Kernel<decltype(KernelsOf<Real>::affine)> affine;
Kernel<decltype(KernelsOf<Real>::sum_columns)> sum_columns;
Kernel<decltype(KernelsOf<Real>::energies)> energies;
Kernel<decltype(KernelsOf<Real>::softmax)> softmax;
Kernel<decltype(KernelsOf<Real>::norm)> norm;
Kernel<decltype(KernelsOf<Real>::transpose)> transpose;
Kernel<decltype(KernelsOf<Real>::interleave)> interleave;

template <class Function>
constexpr Function* if_kept(std::string_view part, Function* kernel) {
  return has_part(part) ? kernel : nullptr;
}

#ifdef PLUMB_MULTIPLIES_BY_LANE
constexpr bool fuses_hard_swish = true;
constexpr int window_rows = 2;
#else
constexpr bool fuses_hard_swish = false;
constexpr int window_rows = 1;
#endif
constexpr KernelsOf<Real> real_kernels = {lanes,
                                          fuses_hard_swish,
                                          window_rows,
                                          gemm,
                                          window,
                                          if_kept("winograd", winograd_input),
                                          if_kept("winograd", winograd_filter),
                                          if_kept("winograd", winograd_multiply),
                                          if_kept("winograd", winograd_output),
                                          activate,
                                          arithmetic,
                                          affine,
                                          sum_columns,
                                          if_kept("winograd", energies),
                                          has_part("Attention") ? softmax : if_kept("Softmax", softmax),
                                          if_kept("Norm", norm),
                                          transpose,
                                          interleave};

/// Arm's transforms of one large tile, for the whole vectors of its channels. `pixels` has the 36 pixels' addresses.
void winograd_input_tile(const Real* const* pixels, int64_t channels, Real* out, int64_t point_stride) noexcept;
void winograd_output_tile(const Real* sums, int64_t point_stride, const WinogradOutput& output, int64_t pixel,
                          int64_t image_width, Extent extent) noexcept;
/// Arm's `window` for the commonest depthwise layers. Returns false, having done nothing, for any other.
bool depthwise_by_two_rows(const WindowRows& job) noexcept;

// Only for float32.
Kernel<decltype(Kernels::dots)> dots;
Kernel<decltype(Kernels::line_input)> line_input;
Kernel<decltype(Kernels::line_output)> line_output;
Kernel<decltype(Kernels::blend)> blend;
Kernel<decltype(Kernels::reduce_rows)> reduce_rows;
Kernel<decltype(Kernels::reduce_columns)> reduce_columns;
Kernel<decltype(Kernels::column_moments)> column_moments;
Kernel<decltype(Kernels::search_rows)> search_rows;
Kernel<decltype(Kernels::search_columns)> search_columns;
Kernel<decltype(Kernels::log_softmax)> log_softmax;

/// The part of an activation that a kernel applies in registers; `activate` does the others while the data is hot.
struct Bounds {
  float low = -infinity;
  float high = infinity;

  PLUMB_INLINE explicit Bounds(const Activation& activation) {
    if (activation.function != Function::Clip) return;
    low = activation.alpha;
    high = activation.beta;
  }

  /// Skips an infinite bound, since on some cores a comparison takes a multiplier's turn.
  template <int Count>
  PLUMB_INLINE void apply(Vec (&values)[Count]) const {
    if (low != -infinity) {
      PLUMB_UNROLL for (Vec& value : values) value = at_least(value, splat(low));
    }
    if (high != infinity) {
      PLUMB_UNROLL for (Vec& value : values) value = at_most(value, splat(high));
    }
  }
};

/// All of an activation that `gemm` and `window` apply in registers.
template <int Count>
PLUMB_INLINE void apply_fused(const Activation& activation, const Bounds& bounds, Vec (&values)[Count]) {
  if (!fuses_hard_swish || __builtin_expect(activation.function != Function::HardSwish, 1)) return bounds.apply(values);
  const Vec slope = splat(activation.alpha);
  const Vec offset = splat(activation.beta);
  // Four at a time, so that an in-order core does not wait.
  PLUMB_UNROLL for (int first = 0; first < Count; first += 4) {
    Vec gates[4];
    const int count = min(4, Count - first);
    PLUMB_UNROLL for (int i = 0; i < count; ++i) gates[i] = mul_add(values[first + i], slope, offset);
    PLUMB_UNROLL for (int i = 0; i < count; ++i) gates[i] = at_least(gates[i], Vec{});
    PLUMB_UNROLL for (int i = 0; i < count; ++i) gates[i] = at_most(gates[i], splat(1));
    PLUMB_UNROLL for (int i = 0; i < count; ++i) values[first + i] *= gates[i];
  }
}

PLUMB_INLINE bool is_fused(const Activation& activation) {
  return activation.function <= Function::Clip || (fuses_hard_swish && activation.function == Function::HardSwish);
}

PLUMB_INLINE bool needs_own_pass(const Activation& activation) { return activation.function > Function::Clip; }

}  // namespace plumb::cpu::PLUMB_ISA
