#pragma once

#include "compiler/importers/onnx/onnx_node.h"
#include "runtime/ops/requantize.h"

namespace plumb::onnx {

/// Quantised values: real = (values - zero_point) * scale. The zero point may be left out.
struct Quantized {
  Expr values;
  Expr scale;
  Expr zero_point;

  /// From three inputs in this order.
  static Quantized read(OnnxNode& node, size_t first);
  /// As uint8, with the scale and zero point that cover the range of `x`.
  static Quantized dynamically(Expr x);

  /// For one scale and zero point.
  Expr real() const;
  /// The one scale and zero point, if they are constants that the integer operators take.
  std::optional<QuantScale> known() const;
};

/// As `Quantized::known`, for a result whose scale is input `scale` and whose zero point follows it.
std::optional<QuantizedResult> known_result(OnnxNode& node, size_t scale);
/// a @ b + bias as one integer operator, or nothing if the operands or the result do not fit one.
Expr fused_matmul(const Quantized& a, const Quantized& b, Expr bias, const std::optional<QuantizedResult>& result);

/// Quantises with one scale and zero point. Without a zero point the type is `fallback`.
Expr quantize(Expr x, Expr scale, Expr zero_point, DType fallback);
/// Exact int32 sums. The zero points of `a` are one or one per row, and those of `b` one or one per column.
Expr integer_matmul(const Quantized& a, const Quantized& b);
/// The same product as real numbers.
Expr scaled_matmul(const Quantized& a, const Quantized& b);
/// Quantises int32 sums whose unit is `scale`, in float32.
Expr requantize(Expr sums, Expr scale, Expr to_scale, Expr to_zero_point);

}  // namespace plumb::onnx
