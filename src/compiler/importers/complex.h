#pragma once

#include "compiler/importers/expr.h"

// A complex64 is held as one uint64, with the real part in the low half, so that it has its declared shape and moves
// like any other element.
namespace plumb {

struct Complex {
  /// Looks through the packing and the data movement that gave `bits`, so that a model which only moves its complex
  /// values and computes with them ends up with float tensors alone.
  static Complex unpack(Expr bits);
  /// From float32 [..., 2].
  static Complex of_pairs(Expr pairs) { return {pairs.at(-1, 0), pairs.at(-1, 1)}; }
  static Complex of_real(Expr x);

  Expr packed() const;
  Expr pairs() const { return stack({real, imaginary}, -1); }
  Expr magnitude() const { return (real * real + imaginary * imaginary).unary(UnaryKind::Sqrt); }
  Complex conjugate() const { return {real, imaginary.unary(UnaryKind::Neg)}; }

  /// float32, both of one shape.
  Expr real;
  Expr imaginary;
};

/// The complex form of a real function that is linear in both its arguments.
template <class Product>
Complex complex_product(const Complex& a, const Complex& b, const Product& times) {
  return {times(a.real, b.real) - times(a.imaginary, b.imaginary),
          times(a.real, b.imaginary) + times(a.imaginary, b.real)};
}

inline Complex operator*(const Complex& a, const Complex& b) {
  return complex_product(a, b, [](Expr x, Expr y) { return x * y; });
}

}  // namespace plumb
