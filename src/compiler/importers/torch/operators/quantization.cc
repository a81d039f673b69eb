// What PyTorch's own quantisers leave in a graph.

#include <cfloat>
#include <cmath>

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

/// `x` as a matrix with a row for each of torchao's blocks, which must be runs along the last axes.
Expr as_blocks(Call& call, Expr x) {
  const Ints block = call.integers("block_size");
  supported_if(std::ssize(block) == x.rank() && !block.empty(), "its blocks do not have the rank of its input");
  bool is_whole = true;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    supported_if(block[axis] == 1 || (is_whole && block[axis] > 0),
                 "only blocks of neighbouring elements are supported");
    is_whole = is_whole && block[axis] == x.dim(axis);
  }
  return x.reshape({-1, element_count(block)});
}

/// With zero points of any type, which for integers lie within that of the codes.
Expr dequantized_blocks(Expr codes, Expr scales, Expr zero_points, int64_t block) {
  const Expr matrix = codes.reshape({-1, fixed_extent(codes, -1)});
  const auto by_block = [&](Expr parameter) { return parameter.reshape({-1, ceil_div(matrix.dim(1), block)}); };
  if (zero_points && is_float(zero_points.dtype())) {
    const Expr of_block = codes.ints({matrix.dim(1)}).iota() / block;
    const auto spread = [&](Expr parameter) { return by_block(parameter).cast(scales.dtype()).gather(1, of_block); };
    return (matrix.cast(scales.dtype()) - spread(zero_points)) * spread(scales);
  }
  return BlockWeights{matrix, by_block(scales), zero_points ? by_block(zero_points).cast(codes.dtype()) : zero_points,
                      block}
      .real();
}

Expr given(Call& call, std::string_view key) { return call.has(key) ? call.value(key) : Expr(); }

Results dequantize_groups(Call& call) {
  call.ignore({"quant_min", "quant_max", "dtype", "output_dtype"});
  const Expr codes = call.self();
  const int64_t block = call.integer("group_size", 128);
  require(block > 0, "the group size must be positive, but is {}", block);
  return dequantized_blocks(codes, call.value("scales").widened(), given(call, "zero_points"), block);
}

Results dequantize_affine(Call& call) {
  call.ignore({"input_dtype", "quant_min", "quant_max", "output_dtype"});
  const Expr codes = call.self();
  const Expr blocks = as_blocks(call, codes);
  const bool is_matrix = codes.rank() == 2 && codes.dim(1) >= blocks.dim(1);
  const Expr real =
      dequantized_blocks(is_matrix ? codes : blocks, call.operand("scale"), given(call, "zero_point"), blocks.dim(1));
  return is_matrix ? real : real.view({codes.shape()});
}

Results quantize_affine(Call& call) {
  call.ignore({"output_dtype"});
  const Expr x = call.self();
  const auto by_block = [&](std::string_view key) { return call.value(key).cast(x.dtype()).reshape({-1, 1}); };
  const Expr steps = (as_blocks(call, x) * (1 / by_block("scale"))).unary(UnaryKind::Round);
  const Expr codes = call.has("zero_point") ? steps + by_block("zero_point") : steps;
  return codes.unary(UnaryKind::Clip, call.real("quant_min"), call.real("quant_max")).view({x.shape()});
}

Results choose_affine_coding(Call& call) {
  call.ignore({"target_dtype", "scale_dtype", "zero_point_dtype", "keepdim"});
  const Expr x = call.self();
  const Expr blocks = as_blocks(call, x);
  const double lowest = call.real("quant_min");
  const double highest = call.real("quant_max");
  const bool is_symmetric = call.text("mapping_type") == "SYMMETRIC";
  supported_if(is_symmetric || call.text("mapping_type") == "ASYMMETRIC", "its mapping type is not supported");
  const Expr low = minimum(blocks.reduce(ReduceKind::Min, {1}), 0);
  const Expr high = maximum(blocks.reduce(ReduceKind::Max, {1}), 0);
  const Expr range = is_symmetric ? maximum(0 - low, high) * 2 : high - low;
  const Expr scale =
      maximum(range / (highest - lowest), call.real("eps", x.dtype() == DType::Float16 ? 0x1p-14 : FLT_MIN));
  const Expr zero_point =
      is_symmetric ? scale * 0 + std::trunc((highest + lowest + 1) / 2)
                   : (lowest - (low / scale).unary(UnaryKind::Round)).unary(UnaryKind::Clip, lowest, highest);
  // The results have an extent for each axis that the blocks do not fill.
  const Expr shape = (x.shape() / call.extents("block_size")).slice(0, 0, call.result().rank());
  return Exprs{scale.view({shape}), zero_point.view({shape})};
}

constexpr SourceOperator operators[] = {
    {"aten.fake_quantize_per_channel_affine", fake_quantize},
    {"aten.fake_quantize_per_channel_affine_cachemask", fake_quantize},
    {"aten.fake_quantize_per_tensor_affine", fake_quantize},
    {"aten.fake_quantize_per_tensor_affine_cachemask", fake_quantize},
    {"quantized_decomposed.choose_qparams", choose_coding},
    {"quantized_decomposed.dequantize_per_channel", dequantize_values},
    {"quantized_decomposed.dequantize_per_channel_group", dequantize_groups},
    {"quantized_decomposed.dequantize_per_tensor", dequantize_values},
    {"quantized_decomposed.quantize_per_channel", quantize},
    {"quantized_decomposed.quantize_per_tensor", quantize},
    {"torchao.choose_qparams_affine", choose_affine_coding},
    {"torchao.dequantize_affine", dequantize_affine},
    {"torchao.quantize_affine", quantize_affine},
};

}  // namespace

Family quantization_operators() { return operators; }

}  // namespace plumb::torch
