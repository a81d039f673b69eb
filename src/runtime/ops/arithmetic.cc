#include "runtime/ops/arithmetic.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace plumb {
namespace {

double clip(double x, double low, double high) { return std::min(std::max(x, low), high); }

double gelu_tanh(double x) {
  constexpr double root_two_over_pi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * (1 + std::tanh(root_two_over_pi * (x + 0.044715 * x * x * x))) / 2;
}

// A block of b stays in the L1 cache, and a row of its sums in registers.
constexpr int64_t block_depth = 128;
constexpr int64_t block_width = 16;
template <class T>
using BlockRow = std::array<T, block_width>;

template <class T>
BlockRow<T> row_times_block(const T* row, int64_t step, const BlockRow<T>* block, int64_t depth) {
  BlockRow<T> sums{};
  for (int64_t k = 0; k < depth; ++k) {
    const T factor = row[k * step];
#pragma GCC unroll 16
    for (int64_t j = 0; j < block_width; ++j) sums[j] += factor * block[k][j];
  }
  return sums;
}

template <class T>
[[gnu::always_inline]] inline double unary_formula(const Unary& op, T x) {
  switch (op.kind) {
    case UnaryKind::Abs: return std::abs(x);
    case UnaryKind::Neg: return -x;
    case UnaryKind::Sign: return x > 0 ? 1 : x < 0 ? -1 : std::abs(x);
    case UnaryKind::Ceil: return std::ceil(x);
    case UnaryKind::Floor: return std::floor(x);
    case UnaryKind::Round: return std::nearbyint(x);
    case UnaryKind::Sqrt: return std::sqrt(x);
    case UnaryKind::Reciprocal: return 1 / x;
    case UnaryKind::Exp: return std::exp(x);
    case UnaryKind::Log: return std::log(x);
    case UnaryKind::Erf: return std::erf(x);
    case UnaryKind::Sin: return std::sin(x);
    case UnaryKind::Cos: return std::cos(x);
    case UnaryKind::Tan: return std::tan(x);
    case UnaryKind::Asin: return std::asin(x);
    case UnaryKind::Acos: return std::acos(x);
    case UnaryKind::Atan: return std::atan(x);
    case UnaryKind::Sinh: return std::sinh(x);
    case UnaryKind::Cosh: return std::cosh(x);
    case UnaryKind::Tanh: return std::tanh(x);
    case UnaryKind::Asinh: return std::asinh(x);
    case UnaryKind::Acosh: return std::acosh(x);
    case UnaryKind::Atanh: return std::atanh(x);
    case UnaryKind::Sigmoid: return 1 / (1 + std::exp(-x));
    case UnaryKind::Relu: return std::max(x, T{});
    case UnaryKind::Clip: return clip(x, op.alpha, op.beta);
    case UnaryKind::LeakyRelu: return x < 0 ? op.alpha * x : x;
    case UnaryKind::Elu: return op.beta * (x < 0 ? op.alpha * std::expm1(x) : x);
    case UnaryKind::HardSigmoid: return clip(op.alpha * x + op.beta, 0, 1);
    case UnaryKind::HardSwish: return x * clip(op.alpha * x + op.beta, 0, 1);
    case UnaryKind::Silu: return x / (1 + std::exp(-x));
    case UnaryKind::Gelu: return x * std::erfc(-x / std::numbers::sqrt2) / 2;
    case UnaryKind::GeluTanh: return gelu_tanh(x);
    case UnaryKind::Softplus: return std::max(x, T{}) + std::log1p(std::exp(-std::abs(x)));
    case UnaryKind::Not: return x == 0 ? 1 : 0;
    case UnaryKind::IsNan: break;
  }
  return std::isnan(x) ? 1 : 0;
}

}  // namespace

double apply_unary(const Unary& op, double x) { return unary_formula(op, x); }

void apply_unary(const Unary& op, const float* x, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] = static_cast<float>(unary_formula(op, x[i]));
}

void softmax_in_place(double* values, int64_t count, bool log) {
  if (count == 0) return;
  const int64_t top = std::max_element(values, values + count) - values;
  const double largest = values[top];
  // The sum less the 1 of the largest element, which would swallow the digits of a probability near 1.
  double rest = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double power = std::exp(values[i] - largest);
    values[i] = log ? values[i] - largest : power;
    rest += i == top ? power - 1 : power;
  }
  const double sum = 1 + rest;
  const double log_sum = std::log1p(rest);
  for (int64_t i = 0; i < count; ++i) values[i] = log ? values[i] - log_sum : values[i] / sum;
}

double cubic_weight(double distance, double coefficient) {
  const double x = std::abs(distance);
  if (x <= 1) return ((coefficient + 2) * x - (coefficient + 3)) * x * x + 1;
  return x < 2 ? coefficient * (((x - 5) * x + 8) * x - 4) : 0;
}

template <class T>
void add_matrix_product(int64_t rows, int64_t depth, int64_t columns, MatrixView<const T> a, MatrixView<const T> b,
                        MatrixView<T> c) {
  std::array<BlockRow<T>, block_depth> block;
  for (int64_t top = 0; top < depth; top += block_depth) {
    const int64_t height = std::min(block_depth, depth - top);
    for (int64_t left = 0; left < columns; left += block_width) {
      const int64_t width = std::min(block_width, columns - left);
      for (int64_t k = 0; k < height; ++k) {
        for (int64_t j = 0; j < block_width; ++j) block[k][j] = j < width ? b(top + k, left + j) : T{};
      }
      for (int64_t i = 0; i < rows; ++i) {
        const BlockRow<T> sums = row_times_block(&a(i, top), a.column_step, block.data(), height);
        for (int64_t j = 0; j < width; ++j) c(i, left + j) += sums[j];
      }
    }
  }
}

template void add_matrix_product(int64_t, int64_t, int64_t, MatrixView<const double>, MatrixView<const double>,
                                 MatrixView<double>);
template void add_matrix_product(int64_t, int64_t, int64_t, MatrixView<const uint64_t>, MatrixView<const uint64_t>,
                                 MatrixView<uint64_t>);

}  // namespace plumb
