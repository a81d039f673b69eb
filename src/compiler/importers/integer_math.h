#pragma once

#include "compiler/importers/expr.h"
#include "runtime/ops/requantize.h"

// TFLite's fixed-point arithmetic in core operators. All values are int64, which holds each product exactly. Qn is a
// 32-bit number with n integer bits.
namespace plumb {

/// For integers, these two steps are several times faster than a `Clip`.
inline Expr clamped(Expr x, int64_t low, int64_t high) { return minimum(maximum(x, low), high); }
/// x / 2^shift with halves away from zero.
Expr rounded_shift(Expr x, Expr shift);
inline Expr rounded_shift(Expr x, int shift) { return shift == 0 ? x : rounded_shift(x, x.number(shift)); }
/// a * b / 2^31, with halves rounded up.
Expr high_product(const Term& a, const Term& b);
/// How many bits a number from 0 to 2^32 - 1 takes.
Expr bit_length(Expr x);

/// x * mantissa * 2^(exponent - 31), rounded after the product and again after the shift.
Expr times_multiplier(Expr x, Expr mantissa, Expr exponent);
/// By the rounding that the multipliers share. There is one, or one for each index of an axis that `trailing` follow.
Expr rescale(Expr x, const std::vector<Multiplier>& multipliers, int trailing = 0);
/// The same for `FixedPoint` multipliers of these values.
Expr times_multipliers(Expr x, const std::vector<double>& factors);
/// For 64-bit sums, which TFLite multiplies by a mantissa of 16 bits and rounds once.
Expr times_short_multipliers(Expr x, const std::vector<double>& factors);

/// The mean of `count` values, from their sum, as `mean_multiplier` has it. `factor` is the ratio of the scales.
Expr fixed_point_mean(Expr sums, Expr count, double factor);
/// With halves away from zero.
Expr rounded_quotient(Expr sums, Expr count);

/// A value as mantissa * 2^(exponent - 31).
struct ScaledMantissa {
  Expr mantissa;
  Expr exponent;
};
/// Of an integer from 1 to 2^31 - 1.
ScaledMantissa fixed_point_reciprocal(Expr x);
ScaledMantissa fixed_point_inverse_root(Expr x);
/// From Q5, for x <= 0, to Q0.
Expr fixed_point_exp(Expr x);
/// From Q12, for x >= 1, to Q5.
Expr fixed_point_log(Expr x);

}  // namespace plumb
