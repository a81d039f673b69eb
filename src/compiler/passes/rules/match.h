#pragma once

#include <array>
#include <optional>

#include "compiler/passes/rewriter.h"

// Reads formulas out of a graph, whatever the order of their operands and however they are bracketed. Each reader looks
// only through values that have no other consumer, and only to a bounded depth.
namespace plumb::passes {

/// Whether broadcasting `part` against `whole` is certain to give the shape of `whole`.
bool broadcasts_into(const Type& part, const Type& whole);

/// The element of `operand`, if it is a constant of one element that does not raise the rank of `other`.
std::optional<double> scalar_operand(const Rewriter& graph, ValueId operand, ValueId other);

/// Whether a constant of type `dtype` stands for `wanted`, as far as exporters write constants out.
bool is_near(double value, double wanted, DType dtype);

/// scale * x + shift.
struct Linear {
  ValueId x = no_value;
  double scale = 1;
  double shift = 0;
};

/// Takes the arithmetic with float scalars off `value`.
Linear peel_linear(const Rewriter& graph, ValueId value);
/// As `peel_linear`, but stops at a shift.
Linear peel_scale(const Rewriter& graph, ValueId value);

/// coefficient * factors... / divisors...
struct Product {
  double coefficient = 1;
  ValueIds factors;
  ValueIds divisors;
};

/// Splits `value`, whoever else uses it, into the parts that are multiplied and divided to give it.
Product product_of(const Rewriter& graph, ValueId value);

/// The coefficients of 1, x, x^2 and x^3.
using Cubic = std::array<double, 4>;

/// `value` as a polynomial in `x`, if it is one.
std::optional<Cubic> cubic_of(const Rewriter& graph, ValueId value, ValueId x);

/// x * factor, which adds nothing if the factor is 1.
ValueId scaled(Rewriter& graph, ValueId x, double factor);

}  // namespace plumb::passes
