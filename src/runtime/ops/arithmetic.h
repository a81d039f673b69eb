#pragma once

#include <cstdint>

#include "runtime/ops/elementwise.h"

// Formulas that several reference kernels share.
namespace plumb {

/// What `op` makes of a float.
double apply_unary(const Unary& op, double x);
/// The same for many, through the quicker float32 functions of the C library.
void apply_unary(const Unary& op, const float* x, float* y, int64_t count);

/// Replaces `count` values by their softmax, or by its logarithm.
void softmax_in_place(double* values, int64_t count, bool log = false);

/// Keys' cubic convolution kernel.
double cubic_weight(double distance, double coefficient);

/// Element (row, column) lies at `data[row * row_step + column * column_step]`.
template <class T>
struct MatrixView {
  T* data = nullptr;
  int64_t row_step = 0;
  int64_t column_step = 1;

  T& operator()(int64_t row, int64_t column) const { return data[row * row_step + column * column_step]; }
};

/// c [rows, columns] += a [rows, depth] @ b [depth, columns], for double and uint64_t.
template <class T>
void add_matrix_product(int64_t rows, int64_t depth, int64_t columns, MatrixView<const T> a, MatrixView<const T> b,
                        MatrixView<T> c);

}  // namespace plumb
