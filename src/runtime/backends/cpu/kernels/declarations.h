#pragma once

#include "runtime/backends/cpu/kernels/kernels.h"
#include "runtime/backends/cpu/simd/vec.h"

// This instruction set's entries of `Kernels`, where they are described.
namespace plumb::cpu::PLUMB_ISA {

template <class Pointer>
using Kernel = std::remove_pointer_t<Pointer>;

Kernel<decltype(Kernels::gemm)> gemm;
Kernel<decltype(Kernels::dots)> dots;
Kernel<decltype(Kernels::window)> window;
Kernel<decltype(Kernels::winograd_input)> winograd_input;
Kernel<decltype(Kernels::winograd_filter)> winograd_filter;
Kernel<decltype(Kernels::winograd_multiply)> winograd_multiply;
Kernel<decltype(Kernels::winograd_output)> winograd_output;
Kernel<decltype(Kernels::line_input)> line_input;
Kernel<decltype(Kernels::line_output)> line_output;
Kernel<decltype(Kernels::activate)> activate;
Kernel<decltype(Kernels::arithmetic)> arithmetic;
Kernel<decltype(Kernels::affine)> affine;
Kernel<decltype(Kernels::blend)> blend;
Kernel<decltype(Kernels::reduce_rows)> reduce_rows;
Kernel<decltype(Kernels::reduce_columns)> reduce_columns;
Kernel<decltype(Kernels::energies)> energies;
Kernel<decltype(Kernels::column_moments)> column_moments;
Kernel<decltype(Kernels::search_rows)> search_rows;
Kernel<decltype(Kernels::search_columns)> search_columns;
Kernel<decltype(Kernels::softmax)> softmax;
Kernel<decltype(Kernels::norm)> norm;
Kernel<decltype(Kernels::transpose)> transpose;
Kernel<decltype(Kernels::interleave)> interleave;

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

PLUMB_INLINE bool needs_own_pass(const Activation& activation) { return activation.function > Function::Clip; }

}  // namespace plumb::cpu::PLUMB_ISA
