#include "runtime/plan/precision.h"

#include <algorithm>
#include <cmath>

#include "runtime/ops/block_matmul.h"
#include "runtime/ops/cache.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/numeric.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/sampling.h"
#include "runtime/ops/suppression.h"

namespace plumb {
namespace {

template <class T>
bool is_among(T value, std::initializer_list<T> choices) {
  return std::ranges::find(choices, value) != choices.end();
}

bool is_product(const Op& op) {
  return is_among(op.name(), {Conv::name, ConvTranspose::name, MatMul::name, BlockMatMul::name, Attention::name,
                              CachedAttention::name, Recurrent::name});
}

bool is_square(const Node& node) {
  const auto* binary = node.op.as<Binary>();
  return binary != nullptr &&
         (binary->kind == BinaryKind::Pow || (binary->kind == BinaryKind::Mul && node.inputs[0] == node.inputs[1]));
}

/// Whether a result may need more range or more digits than its inputs.
bool spreads(const Graph& graph, const Node& node) {
  using enum UnaryKind;
  if (const auto* unary = node.op.as<Unary>())
    return is_among(unary->kind, {Exp, Reciprocal, Tan, Sinh, Cosh, Floor, Ceil, Round});
  if (const auto* binary = node.op.as<Binary>()) {
    return is_square(node) || (binary->kind == BinaryKind::Div && graph.constant(node.inputs[1]) == nullptr);
  }
  if (const auto* reduce = node.op.as<Reduce>())
    return !is_among(reduce->kind, {ReduceKind::Mean, ReduceKind::Max, ReduceKind::Min});
  if (node.op.as<Cast>() != nullptr) {
    const DType from = graph.type(node.inputs[0]).dtype;
    return !is_float(from) && size_of(from) > 1;
  }
  return is_among(node.op.name(), {Range::name, Cumulative::name, Dft::name});
}

/// Whether a result is of ordinary size, whatever the inputs are.
bool compresses(const Node& node) {
  using enum UnaryKind;
  if (const auto* unary = node.op.as<Unary>())
    return is_among(unary->kind, {Log, Sin, Cos, Tanh, Sigmoid, HardSigmoid, Erf, Atan, Sign});
  return is_among(node.op.name(), {Softmax::name, Norm::name, Recurrent::name});
}

/// Whether rounding one of its inputs can change a node's result by far more than that rounding.
bool magnifies(const Graph& graph, const Node& node, size_t input) {
  using enum UnaryKind;
  if (const auto* unary = node.op.as<Unary>()) {
    return is_among(unary->kind, {Log, Sqrt, Reciprocal, Exp, Sin, Cos, Tan, Asin, Acos, Atanh, Floor, Ceil, Round});
  }
  if (const auto* binary = node.op.as<Binary>()) {
    return is_square(node) || is_among(binary->kind, {BinaryKind::Mod, BinaryKind::FMod, BinaryKind::Equal}) ||
           (binary->kind == BinaryKind::Div && input == 1);
  }
  if (node.op.as<Cast>() != nullptr) return !is_float(graph.type(node.outputs[0]).dtype);
  return node.op.is_shape_operand(input) || node.op.as<BestBoxes>() != nullptr ||
         (input == 1 && is_among(node.op.name(), {GridSample::name, RoiAlign::name}));
}

/// Whether a constant has a finite element past the largest half, or is a factor whose elements halves would all blur.
bool is_beyond_halves(const Constant& constant, bool multiplies) {
  if (constant.type().dtype != DType::Float32) return false;
  const auto scan = [&] {
    float largest = 0;
    const Tensor values = constant.format() != nullptr ? constant.tensor() : constant.storage();
    for (const float x : values.values<float>()) largest = std::isfinite(x) ? std::max(largest, std::abs(x)) : largest;
    return Tensor::scalar(largest);
  };
  const float largest = constant.derived("largest magnitude", scan).values<float>()[0];
  // Below the smallest normal half, the steps stay 6e-8.
  return largest > 65504 || (multiplies && largest > 0 && largest < 0x1p-14F);
}

}  // namespace

std::vector<bool> needs_float32(const Graph& graph) {
  std::vector<bool> spread(graph.value_count());
  std::vector<bool> needed(graph.value_count());
  for (const Node& node : graph.nodes()) {
    const auto* binary = node.op.as<Binary>();
    const bool multiplies =
        is_product(node.op) || (binary != nullptr && is_among(binary->kind, {BinaryKind::Mul, BinaryKind::Div}));
    // An attention's result is a mean of its values, whatever its keys and its mask.
    const bool attends = node.op.as<Attention>() != nullptr;
    bool reads_spread = false;
    bool gives_spread = spreads(graph, node);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId input = node.inputs[i];
      if (input == no_value || !is_float(graph.type(input).dtype) || (attends && i == 3)) continue;
      const Constant* constant = graph.constant(input);
      if (constant != nullptr ? !is_beyond_halves(*constant, multiplies && i < 2) : !spread[input]) continue;
      reads_spread = true;
      gives_spread = gives_spread || !(compresses(node) || (attends && i != 2));
    }
    for (const ValueId output : node.outputs) {
      spread[output] = gives_spread;
      needed[output] = gives_spread || reads_spread;
    }
  }
  // What is magnified needs its digits back to the product that made it, whose many roundings average out.
  std::vector<bool> magnified(graph.value_count());
  for (NodeId id = graph.node_count(); id-- > 0;) {
    const Node& node = graph.node(id);
    const bool passes_on = std::ranges::any_of(node.outputs, [&](ValueId output) { return magnified[output]; });
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId input = node.inputs[i];
      if (input == no_value) continue;
      if (magnifies(graph, node, i) || (passes_on && (spread[input] || !(is_product(node.op) || compresses(node)))))
        magnified[input] = true;
    }
    for (const ValueId output : node.outputs) needed[output] = needed[output] || passes_on;
  }
  return needed;
}

}  // namespace plumb
