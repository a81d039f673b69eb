// What PyTorch's own quantisers leave in a graph.

#include "compiler/importers/formulas.h"
#include "compiler/importers/torch/operator_table.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/requantize.h"

namespace plumb::torch {
namespace {

/// Of a whole tensor, or of each index along `axis`.
struct Coding {
  Coding(Call& call, DType quantized)
      : scale(call.value(call.has("scales") ? "scales" : "scale").cast(DType::Float32)),
        axis(call.axis("axis", 0)),
        lowest(call.real("quant_min")),
        highest(call.real("quant_max")) {
    const std::string_view key = call.has("zero_points") ? "zero_points" : "zero_point";
    zero_point = (call.has(key) ? call.value(key) : scale * 0).cast(quantized);
    if (call.has("axis")) return;
    scale = scale.as_scalar();
    zero_point = zero_point.as_scalar();
  }

  Expr scale;
  Expr zero_point;
  int axis;
  double lowest;
  double highest;
};

/// `values` has one element, or one for each index of the coding's axis.
Expr along_axis(Expr values, Expr x, const Coding& coding) {
  return values.rank() == 0 ? values : values.with_trailing_axes(x.rank() - 1 - coding.axis);
}

Results quantize(Call& call) {
  const DType dtype = call.dtype();
  const Coding coding(call, dtype);
  Expr x = call.self().widened();
  // PyTorch multiplies by the scale's reciprocal where Quantize divides. That shows at ties, such as 8-bit pixels give.
  // A layer's result has no last bits to keep, and must meet Quantize directly to run on integers.
  if (call.builder().graph().producer(call.self().id()) == nullptr) {
    const Expr scale = along_axis(coding.scale, x, coding);
    x = (x * (1 / scale)).unary(UnaryKind::Round) * scale;
  }
  const Expr quantized = x.apply(Quantize{dtype, coding.axis}, {coding.scale, coding.zero_point});
  // Without a clamp in between, the operators around it become integer ones.
  const bool fills_type = is_8_bit(dtype) && coding.highest - coding.lowest >= UINT8_MAX;
  return fills_type ? quantized : quantized.unary(UnaryKind::Clip, coding.lowest, coding.highest);
}

Results dequantize_values(Call& call) {
  call.ignore({"out_dtype"});
  const Coding coding(call, call.self().dtype());
  return dequantize(Dequantize{coding.axis}, call.self(), coding.scale, coding.zero_point);
}

Results fake_quantize(Call& call) {
  const Expr x = call.self().widened();
  const Coding coding(call, x.dtype());
  const Expr scale = along_axis(coding.scale.cast(x.dtype()), x, coding);
  const Expr zero_point = along_axis(coding.zero_point, x, coding);
  const Expr quantized = (x * (1 / scale)).unary(UnaryKind::Round) + zero_point;
  return (quantized.unary(UnaryKind::Clip, coding.lowest, coding.highest) - zero_point) * scale;
}

/// Dynamic quantisation: the scale and the zero point whose range holds the tensor and 0.
Results choose_coding(Call& call) {
  const Expr x = call.self().widened().as_vector();
  const double lowest = call.real("quant_min");
  const double highest = call.real("quant_max");
  const Expr low = minimum(x.reduce(ReduceKind::Min, {0}), 0);
  const Expr high = maximum(x.reduce(ReduceKind::Max, {0}), 0);
  const Expr scale = maximum((high - low) / (highest - lowest), call.real("eps"));
  return Exprs{scale, (lowest - (low / scale).unary(UnaryKind::Round)).unary(UnaryKind::Clip, lowest, highest)};
}

constexpr SourceOperator operators[] = {
    {"aten.fake_quantize_per_channel_affine", fake_quantize},
    {"aten.fake_quantize_per_channel_affine_cachemask", fake_quantize},
    {"aten.fake_quantize_per_tensor_affine", fake_quantize},
    {"aten.fake_quantize_per_tensor_affine_cachemask", fake_quantize},
    {"quantized_decomposed.choose_qparams", choose_coding},
    {"quantized_decomposed.dequantize_per_channel", dequantize_values},
    {"quantized_decomposed.dequantize_per_tensor", dequantize_values},
    {"quantized_decomposed.quantize_per_channel", quantize},
    {"quantized_decomposed.quantize_per_tensor", quantize},
};

}  // namespace

Family quantization_operators() { return operators; }

}  // namespace plumb::torch
