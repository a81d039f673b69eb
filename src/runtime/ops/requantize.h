#pragma once

#include "runtime/graph/op.h"

// How the integer operators turn an exact int32 sum into a result.
namespace plumb {

constexpr bool is_8_bit(DType dtype) { return dtype == DType::Int8 || dtype == DType::UInt8; }
/// Of int8 or uint8.
constexpr int quant_min(DType dtype) { return dtype == DType::Int8 ? -128 : 0; }

/// real = (q - zero_point) * scale. The scale is used as a float32.
struct QuantScale {
  double scale = 1;
  int64_t zero_point = 0;

  /// Throws unless the scale is positive and the zero point is a quantised value of `dtype`, which must have 8 bits.
  void check(DType dtype) const;
  bool operator==(const QuantScale&) const = default;
};

enum class Rounding {
  HalfEven,    ///< ONNX: float32(sum) * a float32 multiplier, halves to the even neighbour.
  FixedPoint,  ///< TFLite: a 31-bit multiplier, a rounded high product, then a rounded shift.
  HalfAway,    ///< TFLite's FULLY_CONNECTED: the product in float64, halves away from zero.
};
std::span<const std::string_view> enum_names(Rounding);

/// What an integer operator gives: int8 or uint8 values. Convolutions and matrix products may also give their sums, as
/// int32, or as float32 times the scales of both operands; the other members then mean nothing.
struct QuantizedResult {
  DType dtype = DType::Int8;
  QuantScale quantization;
  Rounding rounding = Rounding::HalfEven;
  /// A fused clamp, in quantised values. The range of the type applies too.
  int64_t low = -128;
  int64_t high = 255;

  int lowest() const;
  int highest() const;
  /// The quantised value that lies `steps` above the zero point, clamped.
  int q(int64_t steps) const;

  void fields(FieldVisitor& visit);
  /// Throws unless this describes 8-bit values.
  void check() const;
};

/// A positive factor, in the form that a rounding rule computes with.
struct Multiplier {
  Rounding rounding = Rounding::HalfEven;
  double real = 0;
  int32_t mantissa = 0;  ///< For `FixedPoint`: real = mantissa * 2^(exponent - 31).
  int32_t exponent = 0;

  static Multiplier of(double real, Rounding rounding);
  /// sum * real, rounded by the rule and kept within int32.
  int32_t operator()(int32_t sum) const;
};

/// For sums of products of quantised values whose scales are `a` and `b`.
Multiplier product_multiplier(double a, double b, const QuantizedResult& result);
/// For the sum of `count` quantised values of scale `scale`.
Multiplier mean_multiplier(double scale, int64_t count, const QuantizedResult& result);

/// The 256 values of int8 or uint8, in rising order.
Tensor all_byte_values(DType dtype);

}  // namespace plumb
