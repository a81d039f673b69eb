// Operators that scale each row by a sum over it. LiteRT's quantised kernels use fixed-point arithmetic throughout.

#include <algorithm>
#include <cmath>

#include "compiler/importers/integer_math.h"
#include "compiler/importers/tflite/lookup_tables.h"
#include "compiler/importers/tflite/operator_table.h"
#include "runtime/core/dtype.h"
#include "runtime/ops/normalize.h"

namespace plumb::tflite {
namespace {

Expr row_sums(Expr x) { return x.reduce(ReduceKind::Sum, {-1}); }

/// The exponentials of 8-bit values. Each is a function of how far its quantised value lies below the row's largest.
class ByteExponentials {
 public:
  ByteExponentials(const TfliteNode& node, double beta) {
    const Expr x = node.input(0).cast(DType::Int32);
    gaps_ = x.reduce(ReduceKind::Max, {-1}) - x;
    // To Q5. Past 31, it would overflow.
    const double factor = std::min<double>(beta * scale_of(node.tensor(0)) * (1 << 26), INT32_MAX);
    require(factor > 0, "its beta must be positive");
    int exponent = 0;
    const int64_t mantissa = std::min<int64_t>(std::llround(std::ldexp(std::frexp(factor, &exponent), 31)), INT32_MAX);
    const Expr all_gaps = x.ints({256}).iota();
    counts_ = all_gaps <= std::floor(std::ldexp(31, 26 - std::max(exponent, 0)));
    const Expr zero = all_gaps.number(0);
    logarithms_ = times_multiplier(where(counts_, 0 - all_gaps, zero), zero + mantissa, zero + exponent);
    powers_ = where(counts_, fixed_point_exp(logarithms_), zero);
  }

  /// Q0.
  Expr powers() const { return look_up(powers_); }
  /// Q5. For what is too small to count, far below that.
  Expr logarithms() const { return look_up(where(counts_, logarithms_, logarithms_.number(-0x1p40))); }
  /// Q12.
  Expr sums() const { return minimum(row_sums(look_up(rounded_shift(powers_, 12))), INT32_MAX); }

 private:
  Expr look_up(Expr table) const { return table.gather(0, gaps_); }

  Expr gaps_;
  Expr counts_;
  Expr logarithms_;
  Expr powers_;
};

Expr softmax_of_bytes(const TfliteNode& node, double beta) {
  const DType to = node.result().dtype();
  const int bits = 8 * static_cast<int>(size_of(to));
  const ByteExponentials row(node, beta);
  const ScaledMantissa share = fixed_point_reciprocal(row.sums());
  // Past 32 bits nothing is left. No value is negative, so one addition makes both roundings.
  const Expr shift = minimum(12 - bits - share.exponent, 32) + 31;
  const Expr steps = (row.powers() * share.mantissa + ((1 << (shift - 1)) + (1 << 30))) >> shift;
  return (minimum(steps, (1 << bits) - 1) - (is_unsigned(to) ? 0 : 1 << (bits - 1))).cast(to);
}

Expr softmax_of_int16(const TfliteNode& node, double beta) {
  constexpr double range = UINT16_MAX;
  const Ints exp_samples =
      int16_samples<double>([](double x) { return std::exp(x); }, 10 / range, INT16_MAX, 2 / range);
  const Ints reciprocal_samples =
      int16_samples<double>([](double x) { return 1 / (1 + x); }, 1 / range, INT16_MIN, 2 / range);
  const auto saturated = [](Expr x) { return clamped(x, INT16_MIN, INT16_MAX); };

  const Expr x = node.input(0).cast(DType::Int32);
  const Expr gaps = (x - x.reduce(ReduceKind::Max, {-1})).cast(DType::Int64);
  const double factor = scale_of(node.tensor(0)) * beta / (10 / range);
  const Expr powers = interpolated(saturated(times_multipliers(gaps, {factor}) + INT16_MAX), exp_samples);
  const Expr sums = minimum(row_sums(powers), INT32_MAX);
  const Expr bits = bit_length(sums);
  const Expr fraction = (((sums << (31 - bits)) + (1 << 13)) >> 14) - (3 << 15);
  const Expr share = interpolated(saturated(fraction), reciprocal_samples);
  return saturated((powers * share + (1 << (bits - 2))) >> (bits - 1));
}

Results softmax(const TfliteNode& node) {
  enum { Beta };
  const auto beta = node.options().scalar<float>(Beta);
  if (!is_all_quantized(node, 1)) return scaled(node.real(0), beta).apply(Softmax{});
  return holds_bytes(node.tensor(0)) ? softmax_of_bytes(node, beta) : softmax_of_int16(node, beta);
}

Results log_softmax(const TfliteNode& node) {
  if (!works_on_bytes(node, 1)) return node.real(0).apply(Softmax{.log = true});
  const ByteExponentials row(node, 1);
  // The output has 4 integer bits, and its highest value stands for 0.
  const Expr steps = rounded_shift(row.logarithms() - fixed_point_log(row.sums()), 22);
  return clamped(steps, -255, 0) + (quant_min(node.result().dtype()) + 255);
}

Results l2_normalization(const TfliteNode& node) {
  constexpr double epsilon = 1e-6;
  if (!works_on_bytes(node, 1)) {
    const Expr x = node.real(0);
    return x / maximum(x.reduce(ReduceKind::L2, {-1}), epsilon);
  }
  const Expr x = steps_of(node, 0);
  const ScaledMantissa factor = fixed_point_inverse_root(minimum(row_sums(x * x), INT32_MAX));
  // The output's scale is 1 / 128, which the two types apply on either side of the first rounding.
  if (node.result().dtype() == DType::Int8)
    return clamped(times_multiplier(x, factor.mantissa, factor.exponent + 7), -128, 127);
  return clamped(times_multiplier(x * 128, factor.mantissa, factor.exponent), -128, 127) + 128;
}

constexpr SourceOperator operators[] = {
    {"L2_NORMALIZATION", l2_normalization},
    {"LOG_SOFTMAX", log_softmax},
    {"SOFTMAX", softmax},
};

}  // namespace

Family normalization_operators() { return operators; }

}  // namespace plumb::tflite
