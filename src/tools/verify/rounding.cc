#include "tools/verify/rounding.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/selection.h"
#include "runtime/ops/suppression.h"
#include "tools/verify/compare.h"

namespace plumb {
namespace {

template <class T>
bool is_among(T value, std::initializer_list<T> choices) {
  return std::find(choices.begin(), choices.end(), value) != choices.end();
}

bool is_exact(const Op& op) {
  if (const auto* unary = op.as<Unary>()) {
    using enum UnaryKind;
    return is_among(unary->kind, {Abs, Neg, Sign, Ceil, Floor, Round, Relu, Clip, Not, IsNan});
  }
  if (const auto* binary = op.as<Binary>()) {
    using enum BinaryKind;
    return !is_among(binary->kind, {Add, Sub, Mul, Div, Pow, PRelu});
  }
  if (const auto* reduce = op.as<Reduce>()) return is_among(reduce->kind, {ReduceKind::Max, ReduceKind::Min});
  return op.moves_only() ||
         is_among(op.name(), {Cast::name, Quantize::name, ArgReduce::name, ShapeOf::name, TopK::name, NonZero::name,
                              Unique::name, NonMaxSuppression::name, BestBoxes::name, ListBoxes::name});
}

/// Well inside the tolerance, and for the short types about one step.
double output_noise(DType dtype) { return tolerance_of(dtype) / (size_of(dtype) == 2 ? 4 : 10); }

/// A backend may hand a short float on unrounded, so what an observer reads of it is up to half a step off.
double input_noise(DType dtype) { return output_noise(dtype) / (size_of(dtype) == 2 ? 1 : 10); }

/// Masks aside, which would excuse any error beside them.
double root_mean_square(std::span<const double> values) {
  double sum = 0;
  for (const double value : values) sum += std::abs(value) < mask_magnitude ? value * value : 0;
  return values.empty() ? 0 : std::sqrt(sum / static_cast<double>(values.size()));
}

}  // namespace

std::vector<Tensor> RoundingNoise::evaluate(const Node& node, std::vector<Tensor> inputs) {
  if (is_exact(node.op)) return evaluate_node(node, inputs);
  // Noise on the terms of a sum shows how much of it cancels.
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] && !node.op.is_shape_operand(i))
      inputs[i] = perturb(inputs[i], std::max(input_noise(inputs[i].dtype()), storage_tolerance_ / 16), false);
  }
  // An algorithm such as Winograd's spreads the error of large elements to their small neighbours.
  const bool mixes_elements = node.op.as<Unary>() == nullptr && node.op.as<Binary>() == nullptr;
  std::vector<Tensor> outputs = evaluate_node(node, inputs);
  for (Tensor& output : outputs) output = perturb(output, output_noise(output.dtype()), mixes_elements);
  return outputs;
}

Tensor RoundingNoise::perturb(const Tensor& tensor, double amount, bool absolute) {
  if (!is_float(tensor.dtype())) return tensor;
  std::vector<double> values = to_doubles(tensor);
  const double typical = absolute ? root_mean_square(values) : 0;
  for (double& value : values) {
    // Moving a zero would give Sqrt and Log a NaN, which would then excuse a real one.
    if (value == 0 || !std::isfinite(value)) continue;
    const double direction = trial_ == 0 ? 1 : trial_ == 1 ? -1 : static_cast<double>(engine_()) * 0x1p-31 - 1;
    const double moved = value + direction * amount * (std::abs(value) + typical);
    if (std::abs(value) < std::numeric_limits<float>::max() / 2) value = moved;
  }
  return convert(Tensor::from(tensor.shape(), values), tensor.dtype());
}

}  // namespace plumb
