#include "compiler/importers/tflite/int16_layers.h"

#include "compiler/importers/integer_math.h"
#include "runtime/ops/quantized.h"

namespace plumb::tflite {
namespace {

/// One byte of some quantised values, and of their zero points.
struct BytePlane {
  Expr quantized;
  Expr zero_points;
  int shift = 0;
};

/// Both are signed where there are zero points to take up the difference.
std::vector<BytePlane> byte_planes(Expr quantized, Expr zero_points) {
  if (is_8_bit(quantized.dtype())) return {{quantized, zero_points}};
  const auto low = [&](Expr x) {
    if (!x) return x;
    return zero_points ? ((x & 255) - 128).cast(DType::Int8) : (x & 255).cast(DType::UInt8);
  };
  const auto high = [](Expr x) { return x ? (x >> 8).cast(DType::Int8) : x; };
  quantized = quantized.cast(DType::Int32);
  return {{low(quantized), low(zero_points)}, {high(quantized), high(zero_points), 8}};
}

}  // namespace

Expr exact_sums(Expr x, int64_t zero_point, Expr weights, Expr zero_points, const ByteProduct& product) {
  const std::vector<BytePlane> weight_planes = byte_planes(weights, zero_points);
  Expr sums;
  for (const BytePlane& a : byte_planes(x, x.ints({zero_point}))) {
    const QuantScale from{1, a.zero_points.known_ints().value()[0]};
    for (const BytePlane& b : weight_planes) {
      const Expr part = product(a.quantized, from, b.quantized, b.zero_points).cast(DType::Int64);
      sums = plus(scaled(part, 1 << (a.shift + b.shift)), sums);
    }
  }
  return sums;
}

Expr exact_sums(Expr x, int64_t zero_point, Expr filter, Expr zero_points, const Conv& conv) {
  return exact_sums(x, zero_point, filter, zero_points, [&](Expr a, const QuantScale& from, Expr b, Expr offsets) {
    return a.apply(QuantizedConv{conv, from, {DType::Int32}}, {b, {}, {}, offsets});
  });
}

Rescaling convolution_rescaling(const TfliteNode& node, const Weights& weights, int bias_type) {
  constexpr int int32_code = 2;
  const Expr bias = weights.quantized_bias();
  const bool has_32_bits = bias ? bias.dtype() == DType::Int32 : node.options().choice(bias_type) == int32_code;
  return has_32_bits ? Rescaling::Sums32 : Rescaling::Sums64;
}

Expr quantized_layer(const TfliteNode& node, const Weights& weights, Expr sums, Rescaling rescaling,
                     Activation activation) {
  if (const Expr bias = weights.quantized_bias()) sums = sums + bias.cast(DType::Int64);
  const std::vector<double> factors = weights.output_factors();
  if (rescaling == Rescaling::Sums64) return result_values(node, times_short_multipliers(sums, factors), activation);
  std::vector<Multiplier> multipliers(factors.size());
  for (size_t i = 0; i < factors.size(); ++i)
    multipliers[i] =
        Multiplier::of(factors[i], rescaling == Rescaling::Sums32 ? Rounding::FixedPoint : Rounding::HalfAway);
  return result_values(node, rescale(sums, multipliers), activation);
}

}  // namespace plumb::tflite
