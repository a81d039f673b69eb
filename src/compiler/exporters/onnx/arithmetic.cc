#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>

#include "compiler/exporters/onnx/graph_writer.h"
#include "runtime/core/convert.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/numeric.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/reduce.h"

namespace plumb::onnx_export {
namespace {

Id clip(GraphWriter& out, const Unary& op) {
  // A bound that the type cannot hold bounds nothing.
  const auto bound = [&](double value) {
    const double held = to_doubles(convert(Tensor::scalar(value), out.type(0).dtype))[0];
    return std::isfinite(held) && (is_float(out.type(0).dtype) || std::abs(held - value) < 1) ? out.number(value)
                                                                                              : left_out;
  };
  return out.add("Clip", {out.input(0), bound(op.alpha), bound(op.beta)});
}

/// In the arithmetic that exporters use and that runtimes recognise, since Gelu itself needs opset 20.
Id gelu(GraphWriter& out, bool through_tanh) {
  const Id x = out.input(0);
  Id curve = left_out;
  if (through_tanh) {
    const Id cubic = out.add("Mul", {out.add("Mul", {out.add("Mul", {x, x}), x}), out.number(0.044715)});
    curve =
        out.add("Tanh", {out.add("Mul", {out.add("Add", {x, cubic}), out.number(std::sqrt(2 / std::numbers::pi))})});
  } else {
    curve = out.add("Erf", {out.add("Div", {x, out.number(std::numbers::sqrt2)})});
  }
  return out.add("Mul", {out.add("Mul", {x, out.add("Add", {curve, out.number(1)})}), out.number(0.5)});
}

Id unary(GraphWriter& out, const Unary& op) {
  constexpr auto plain = std::to_array(
      {"Abs", "Neg",  "Sign", "Ceil", "Floor", "Round", "Sqrt", "Reciprocal", "Exp",   "Log",   "Erf",     "Sin", "Cos",
       "Tan", "Asin", "Acos", "Atan", "Sinh",  "Cosh",  "Tanh", "Asinh",      "Acosh", "Atanh", "Sigmoid", "Relu"});
  static_assert(plain.size() == static_cast<size_t>(UnaryKind::Clip));
  const Id x = out.input(0);
  const Attributes ramp = {{"alpha", op.alpha}, {"beta", op.beta}};
  switch (op.kind) {
    case UnaryKind::Clip: return clip(out, op);
    case UnaryKind::LeakyRelu: return out.add("LeakyRelu", {x}, {ramp[0]});
    case UnaryKind::Elu:
      return op.beta == 1 ? out.add("Elu", {x}, {ramp[0]}) : out.add("Selu", {x}, {ramp[0], {"gamma", op.beta}});
    case UnaryKind::HardSigmoid: return out.add("HardSigmoid", {x}, ramp);
    case UnaryKind::HardSwish:
      if (std::abs(op.alpha - 1.0 / 6) < 1e-7 && op.beta == 0.5) return out.add("HardSwish", {x});
      return out.add("Mul", {x, out.add("HardSigmoid", {x}, ramp)});
    case UnaryKind::Silu: return out.add("Mul", {x, out.add("Sigmoid", {x})});
    case UnaryKind::Gelu: return gelu(out, false);
    case UnaryKind::GeluTanh: return gelu(out, true);
    case UnaryKind::Softplus: return out.add("Softplus", {x});
    case UnaryKind::IsNan: return out.add("IsNaN", {x});
    case UnaryKind::Not:
      if (out.type(0).dtype == DType::Bool) return out.add("Not", {x});
      out.need_opset(18);
      return out.add("BitwiseNot", {x});
    default:
      if (static_cast<size_t>(op.kind) >= plain.size()) fail_as_inexpressible(enum_name(op.kind));
      return out.add(plain[static_cast<size_t>(op.kind)], {x});
  }
}

/// Before opset 28, a remainder of floats can only have the dividend's sign.
Id floored_remainder(GraphWriter& out) {
  const Id zero = out.number(0);
  const Id rest = out.add("Mod", out.inputs(), {{"fmod", flag(true)}});
  const Id signs_differ = out.add("Xor", {out.add("Less", {rest, zero}), out.add("Less", {out.input(1), zero})});
  const Id wraps = out.add("And", {signs_differ, out.add("Not", {out.add("Equal", {rest, zero})})});
  return out.add("Where", {wraps, out.add("Add", {rest, out.input(1)}), rest});
}

Id binary(GraphWriter& out, BinaryKind kind) {
  constexpr auto names = std::to_array(
      {"Add", "Sub", "Mul", "Div",      "Pow",      "Mod",   "Mod",  "Min",         "Max",     "PRelu",
       "And", "Or",  "Xor", "BitShift", "BitShift", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"});
  static_assert(names.size() == static_cast<size_t>(BinaryKind::GreaterEqual) + 1);
  const std::string name = names.at(static_cast<size_t>(kind));
  const Ids in = out.inputs();
  const DType dtype = out.type(0).dtype;
  if (kind == BinaryKind::FMod) return out.add(name, in, {{"fmod", flag(true)}});
  if (kind == BinaryKind::Mod && is_float(dtype)) return floored_remainder(out);
  if (name == "BitShift") return out.add(name, in, {{"direction", kind == BinaryKind::ShiftLeft ? "LEFT" : "RIGHT"}});
  if (kind < BinaryKind::And || kind > BinaryKind::Xor || dtype == DType::Bool) return out.add(name, in);
  out.need_opset(18);
  return out.add("Bitwise" + name, in);
}

Id cast(GraphWriter& out, const Cast& op) {
  if (!op.keep_bits || (is_integer(op.to) && is_integer(out.type(0).dtype))) return out.cast(out.input(0), op.to);
  out.need_opset(26);
  return out.add("BitCast", {out.input(0)}, {{"to", type_code(op.to)}});
}

Ints normalized_axes(Ints axes, int rank) {
  for (int64_t& axis : axes) axis = rank < 0 ? axis : normalize_axis(axis, rank);
  std::sort(axes.begin(), axes.end());
  return axes;
}

/// Whether they are all the axes from the first of them on.
bool are_trailing(const Ints& sorted_axes, int rank) {
  return !sorted_axes.empty() && sorted_axes.back() == std::max(rank, 0) - 1 &&
         sorted_axes.back() - sorted_axes.front() + 1 == std::ssize(sorted_axes);
}

Id reduce(GraphWriter& out, const Reduce& op) {
  constexpr auto kinds = std::to_array({"Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"});
  const std::string name = std::string("Reduce") + kinds.at(static_cast<size_t>(op.kind));
  const Attribute keep_dims = {"keepdims", flag(op.keep_dims)};
  if (out.type(0).dtype == DType::Bool) out.need_opset(20);
  if (!out.has(1)) return out.add(name, {out.input(0)}, {keep_dims});
  const std::optional<Ints> axes = out.known_ints(1);
  if (!axes || axes->empty()) {
    out.need_opset(18);
    return out.add(name, {out.input(0), out.input_as(1, DType::Int64)},
                   {keep_dims, {"noop_with_empty_axes", flag(true)}});
  }
  const Ints sorted = normalized_axes(*axes, out.type(0).rank());
  if (op.kind == ReduceKind::Mean && op.keep_dims && out.type(0).dtype == DType::Float32 && out.type(0).rank() == 4 &&
      sorted == Ints{2, 3}) {
    return out.add("GlobalAveragePool", {out.input(0)});
  }
  return out.reduce(name, out.input(0), *axes, op.keep_dims);
}

Id spelled_out_norm(GraphWriter& out, const Norm& op) {
  const DType dtype = out.type(0).dtype;
  const DType compute_type = dtype == DType::Float64 ? dtype : DType::Float32;
  const auto mean = [&](Id x) { return op.axes.empty() ? x : out.reduce("ReduceMean", x, op.axes, true); };
  Id x = out.input_as(0, compute_type);
  if (op.center) x = out.add("Sub", {x, mean(x)});
  const Id epsilon = out.constant(convert(Tensor::scalar(op.epsilon), compute_type));
  x = out.add("Div", {x, out.add("Sqrt", {out.add("Add", {mean(out.add("Mul", {x, x})), epsilon})})});
  if (out.has(1)) x = out.add("Mul", {x, out.input_as(1, compute_type)});
  if (out.has(2)) x = out.add("Add", {x, out.input_as(2, compute_type)});
  return compute_type == dtype ? x : out.cast(x, dtype);
}

/// The input as a vector of `channels`, if it is stored and varies along axis 1 alone.
std::optional<Id> per_channel(GraphWriter& out, size_t i, int64_t channels, float fallback) {
  if (!out.has(i)) return out.constant(Tensor::from({channels}, std::vector<float>(channels, fallback)));
  const Tensor value = out.known(i);
  const int axis = 1 - out.type(0).rank();
  if (!value || value.size() != channels || value.rank() < -axis || value.dim(axis) != channels) return std::nullopt;
  return out.constant(value.reshaped({channels}));
}

Id norm(GraphWriter& out, const Norm& op) {
  const Type& x = out.type(0);
  const Ints axes = normalized_axes(op.axes, x.rank());
  if (!op.center || x.rank() < 0 || !are_trailing(axes, x.rank())) return spelled_out_norm(out, op);
  const Shape covered(x.shape->begin() + axes[0], x.shape->end());
  const auto fits = [&](size_t i) {
    const Type& type = out.type(i);
    return type.is_static() && type.rank() == std::ssize(covered) &&
           (is_static(covered) ? type.shape == covered : covered.size() == 1 && type.dim(0) > 1);
  };
  if (out.has(1) && fits(1) && (!out.has(2) || fits(2))) {
    return out.add("LayerNormalization", out.inputs(), {{"axis", axes[0] - x.rank()}, {"epsilon", op.epsilon}});
  }
  if (axes[0] == 2 && x.dim(1) > 0 && x.dtype == DType::Float32) {
    const std::optional<Id> scale = per_channel(out, 1, x.dim(1), 1);
    const std::optional<Id> bias = per_channel(out, 2, x.dim(1), 0);
    if (scale && bias)
      return out.add("InstanceNormalization", {out.input(0), *scale, *bias}, {{"epsilon", op.epsilon}});
  }
  return spelled_out_norm(out, op);
}

Id requantize(GraphWriter& out, std::string_view name, DType quantized, int64_t axis, int64_t block_size) {
  const Type& scale = out.type(1);
  if (scale.dtype != DType::Float32) out.need_opset(19);
  if (size_of(quantized) == 2 || block_size > 0) out.need_opset(21);
  const bool is_single = scale.is_static() && element_count(*scale.shape) == 1;
  Ids in = {out.input(0), is_single ? out.single_input(1, scale.dtype) : out.input(1),
            is_single ? out.single_input(2, quantized) : out.input(2)};
  if (name == "QuantizeLinear") {
    if (size_of(quantized) > 2) fail_as_inexpressible("quantisation to 32 bits");
    in[0] = out.input_as(0, scale.dtype);
    // The zero point is what names the type.
    if (in[2] == left_out && quantized != DType::UInt8) {
      const Id zero = out.constant(Tensor::zeros(quantized, {}));
      in[2] = is_single ? zero : out.add("Expand", {zero, out.add("Shape", {in[1]})});
    }
  }
  Attributes attributes;
  if (!is_single) attributes.push_back({"axis", axis});
  if (!is_single && block_size > 0) attributes.push_back({"block_size", block_size});
  return out.add(name, in, attributes);
}

Id random(GraphWriter& out, const Random& op) {
  const Id like = out.add("Expand", {out.constant(Tensor::zeros(op.dtype, {})), out.input_as(0, DType::Int64)});
  const bool normal = op.distribution == Distribution::Normal;
  Attributes attributes = {{normal ? "mean" : "low", op.offset},
                           {normal ? "scale" : "high", normal ? op.scale : op.offset + op.scale}};
  if (op.has_own_seed()) attributes.push_back({"seed", std::bit_cast<double>(op.seed)});
  return out.add(normal ? "RandomNormalLike" : "RandomUniformLike", {like}, attributes);
}

Id one_result(GraphWriter& out, const Op& op) {
  if (const auto* it = op.as<Unary>()) return unary(out, *it);
  if (const auto* it = op.as<Binary>()) return binary(out, it->kind);
  if (const auto* it = op.as<Cast>()) return cast(out, *it);
  if (const auto* it = op.as<Reduce>()) return reduce(out, *it);
  if (const auto* it = op.as<Norm>()) return norm(out, *it);
  if (const auto* it = op.as<Random>()) return random(out, *it);
  if (const auto* it = op.as<Quantize>()) return requantize(out, "QuantizeLinear", it->to, it->axis, it->block_size);
  if (const auto* it = op.as<Dequantize>()) {
    return requantize(out, "DequantizeLinear", out.type(0).dtype, it->axis, it->block_size);
  }
  if (const auto* it = op.as<Softmax>())
    return out.add(it->log ? "LogSoftmax" : "Softmax", out.inputs(), {{"axis", it->axis}});
  if (const auto* it = op.as<ArgReduce>()) {
    return out.add(
        it->largest ? "ArgMax" : "ArgMin", out.inputs(),
        {{"axis", it->axis}, {"keepdims", flag(it->keep_dims)}, {"select_last_index", flag(it->last_of_ties)}});
  }
  if (const auto* it = op.as<Cumulative>()) {
    if (it->product) out.need_opset(26);
    return out.add(it->product ? "CumProd" : "CumSum", {out.input(0), out.single_input(1, DType::Int64)},
                   {{"exclusive", flag(it->exclusive)}, {"reverse", flag(it->reverse)}});
  }
  if (const auto* it = op.as<Dft>()) {
    out.need_opset(20);
    return out.add("DFT", {out.input(0), out.single_input(1, DType::Int64), out.single_input(2, DType::Int64)},
                   {{"inverse", flag(it->inverse)}, {"onesided", flag(it->onesided)}});
  }
  if (op.as<Range>() != nullptr) {
    const DType dtype = out.type(0).dtype;
    return out.add("Range", {out.single_input(0, dtype), out.single_input(1, dtype), out.single_input(2, dtype)});
  }
  if (op.as<Where>() != nullptr && out.type(1).dtype == DType::Bool) {
    // ONNX Runtime selects no booleans.
    const Ids in = {out.input(0), out.input_as(1, DType::Int32), out.input_as(2, DType::Int32)};
    return out.cast(out.add("Where", in), DType::Bool);
  }
  if (op.as<Where>() != nullptr) return out.add("Where", out.inputs());
  return op.as<Determinant>() != nullptr ? out.add("Det", out.inputs()) : left_out;
}

}  // namespace

std::optional<Ids> write_arithmetic(GraphWriter& out, const Op& op) { return as_results(one_result(out, op)); }

}  // namespace plumb::onnx_export
