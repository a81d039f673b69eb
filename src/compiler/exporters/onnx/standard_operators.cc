#include "compiler/exporters/onnx/standard_operators.h"

#include "compiler/exporters/onnx/frame.h"
#include "compiler/importers/expr.h"
#include "compiler/passes/subgraphs.h"
#include "runtime/core/dtype.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/decompose.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/quantized.h"
#include "runtime/ops/resize.h"
#include "runtime/ops/selection.h"

namespace plumb::onnx_export {
namespace {

bool gives_sums(const Op& op) {
  if (const auto* conv = op.as<QuantizedConv>()) return conv->result.dtype == DType::Int32;
  return op.as<QuantizedMatMul>() != nullptr && op.as<QuantizedMatMul>()->result.dtype == DType::Int32;
}

bool is_binary(const Op& op, BinaryKind first, BinaryKind second) {
  return op.as<Binary>() != nullptr && (op.as<Binary>()->kind == first || op.as<Binary>()->kind == second);
}

/// Whether the operator only picks among values, so that any type which holds them gives the same answer.
bool only_picks(const Op& op) {
  if (const auto* reduce = op.as<Reduce>()) return reduce->kind == ReduceKind::Max || reduce->kind == ReduceKind::Min;
  if (const auto* resize = op.as<Resize>()) return resize->mode == ResizeMode::Nearest;
  if (const auto* unary = op.as<Unary>()) return unary->kind == UnaryKind::Clip;
  return is_binary(op, BinaryKind::Min, BinaryKind::Max) || op.as<Pad>() != nullptr || op.as<Where>() != nullptr ||
         op.as<ArgReduce>() != nullptr || op.as<TopK>() != nullptr || op.as<Tile>() != nullptr;
}

/// The type in which ONNX Runtime has a kernel for `op` on `dtype`.
DType working_type(const Op& op, DType dtype) {
  if (is_float(dtype) && size_of(dtype) == 2 && op.as<Range>() != nullptr) return DType::Float32;
  if (!is_integer(dtype)) return dtype;
  if (op.as<Unique>() != nullptr) return dtype == DType::UInt64 ? dtype : DType::Int64;
  const bool is_rare = size_of(dtype) == 2 || (dtype == DType::Int8 && op.as<Where>() != nullptr);
  return is_rare && only_picks(op) ? DType::Int32 : dtype;
}

ValueIds in_type(Builder& builder, const Op& op, ValueIds inputs, DType own, DType working) {
  for (ValueId& input : inputs) {
    if (input != no_value && builder.type(input).dtype == own) input = builder.cast(input, working);
  }
  return builder.add_node(op, std::move(inputs));
}

/// ONNX shifts only unsigned numbers. A negative one is shifted right as its complement.
Expr signed_shift(BinaryKind kind, Expr x, Expr count) {
  const auto shifted = [&](Expr bits) {
    return bits.cast(DType::UInt64).binary(kind, count.cast(DType::UInt64)).cast(x.dtype());
  };
  if (kind == BinaryKind::ShiftLeft) return shifted(x);
  const Expr sign = 0 - (x < 0).cast(x.dtype());
  return shifted(x.binary(BinaryKind::Xor, sign)).binary(BinaryKind::Xor, sign);
}

/// ONNX Runtime's sums are exact on every processor only if both operands are unsigned.
template <class Product>
ValueId unsigned_sums(Builder& builder, Product op, ValueIds inputs) {
  using At = ProductOperand;
  const auto make_unsigned = [&](size_t i) {
    if (inputs[i] != no_value) inputs[i] = (Expr(builder, inputs[i]).cast(DType::Int32) + 128).cast(DType::UInt8).id();
  };
  inputs.resize(At::Count, no_value);
  op.input.zero_point += 128;
  make_unsigned(At::Input);
  make_unsigned(At::InputZeroPoint);
  if (builder.type(inputs[At::Weights]).dtype == DType::Int8) {
    if (inputs[At::WeightZeroPoint] == no_value) inputs[At::WeightZeroPoint] = builder.scalar(DType::Int8, 0);
    make_unsigned(At::Weights);
    make_unsigned(At::WeightZeroPoint);
  }
  return builder.add(op, std::move(inputs));
}

/// Nothing if the node can stay as it is.
ValueIds respelled(Builder& builder, const Graph& graph, const Node& node, ValueMap& map) {
  const Op& op = node.op;
  if (is_integer_operator(op) && !gives_sums(op))
    return {decompose_integer_operator(builder, op, map.get(node.inputs))};
  if (op.as<BlockMatMul>() != nullptr) return {BlockMatMul::decompose(builder, map.get(node.inputs))};
  if (const auto* frame = op.as<SampleFrame>()) return {spell_out_frame(builder, *frame, map.get(node.inputs))};
  const ValueId data = node.input(op.as<Where>() != nullptr ? 1 : 0);
  if (data == no_value) return {};
  const DType dtype = graph.type(data).dtype;
  if (gives_sums(op) && dtype == DType::Int8) {
    const ValueIds inputs = map.get(node.inputs);
    if (const auto* conv = op.as<QuantizedConv>()) return {unsigned_sums(builder, *conv, inputs)};
    return {unsigned_sums(builder, *op.as<QuantizedMatMul>(), inputs)};
  }
  if (is_binary(op, BinaryKind::ShiftLeft, BinaryKind::ShiftRight) && !is_unsigned(dtype)) {
    const Expr x(builder, map.get(data));
    return {signed_shift(op.as<Binary>()->kind, x, {builder, map.get(node.inputs[1])}).id()};
  }
  const DType working = working_type(op, dtype);
  if (working == dtype) return {};
  ValueIds outputs = in_type(builder, op, map.get(node.inputs), dtype, working);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = builder.cast(outputs[i], graph.type(node.outputs[i]).dtype);
  return outputs;
}

}  // namespace

Graph in_standard_operators(const Graph& graph) {
  Graph result;
  ValueMap map(graph, result);
  Builder builder(result);
  for (const ValueId input : graph.inputs()) map.copy_as_input(input);
  for (Node node : graph.nodes()) {
    builder.set_origin(node.origin);
    if (const ValueIds outputs = respelled(builder, graph, node, map); !outputs.empty()) {
      map.set(node.outputs, outputs);
      continue;
    }
    node.op = passes::with_subgraphs_rewritten(node.op, in_standard_operators);
    map.copy_node(node);
  }
  map.copy_outputs();
  return result;
}

}  // namespace plumb::onnx_export
