#include "runtime/ops/elementwise.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/ops/movement.h"
#include "tools/verify/bounds/rules.h"
#include "tools/verify/compare.h"

namespace plumb::bounds {
namespace {

/// Of the result of one Add or Mul. It is 64 roundings, since merging a chain moves shifts of up to 16 times the
/// result.
constexpr float arithmetic_error = 4e-6F;
/// Of functions such as Sigmoid and GELU, whose tails lose their digits, as a share of the argument or of 1.
constexpr float tail_error = 1e-5F;

enum class Kind {
  Selects,       ///< The result is an input, its negation or a constant.
  Arithmetic,    ///< Rounded once.
  Approximated,  ///< With a small relative error.
  WithTails,     ///< With a small absolute error too.
  Jumps,
};

std::optional<Kind> kind_of(const Op& op, DType result) {
  if (const auto* unary = op.as<Unary>()) {
    switch (unary->kind) {
      using enum UnaryKind;
      case Abs:
      case Neg:
      case Relu:
      case Clip: return Kind::Selects;
      case LeakyRelu: return Kind::Arithmetic;
      case Sqrt:
      case Reciprocal:
      case Exp: return Kind::Approximated;
      case Log:
      case Erf:
      case Tanh:
      case Sigmoid:
      case Elu:
      case HardSigmoid:
      case HardSwish:
      case Silu:
      case Gelu:
      case GeluTanh:
      case Softplus: return Kind::WithTails;
      case Sign:
      case Ceil:
      case Floor:
      case Round:
      case Not:
      case IsNan: return Kind::Jumps;
      default: return std::nullopt;
    }
  }
  if (const auto* binary = op.as<Binary>()) {
    switch (binary->kind) {
      using enum BinaryKind;
      case Min:
      case Max: return Kind::Selects;
      case Add:
      case Sub:
      case Mul:
      case Div:
      case PRelu: return Kind::Arithmetic;
      case Pow: return is_float(result) ? std::optional(Kind::Approximated) : std::nullopt;
      case Mod:
      case FMod: return std::nullopt;
      default: return Kind::Jumps;
    }
  }
  const auto* cast = op.as<Cast>();
  if (cast == nullptr || cast->keep_bits) return std::nullopt;
  return is_float(cast->to) ? Kind::Selects : Kind::Jumps;
}

bool is_binary(const Op& op, BinaryKind kind) { return op.as<Binary>() != nullptr && op.as<Binary>()->kind == kind; }
bool is_unary(const Op& op, UnaryKind kind) { return op.as<Unary>() != nullptr && op.as<Unary>()->kind == kind; }

/// An input as float32, in the shape of the result.
struct Operand {
  std::vector<float> values;
  std::vector<float> errors;
  std::vector<float> rounded;

  Operand(const Bounded& input, const Shape& shape, Kind kind)
      : values(expanded(input.value, shape)),
        errors(expanded(input.error, shape)),
        rounded(expanded(input.rounded, shape)) {
    // No rewrite may change an exact value before a jump.
    for (size_t i = 0; kind == Kind::Jumps && i < errors.size(); ++i) errors[i] = rounded[i] == 0 ? 0 : errors[i];
  }

  static std::vector<float> expanded(const Tensor& tensor, const Shape& shape) {
    Tensor floats = convert(tensor, DType::Float32);
    if (floats.shape() != shape)
      floats = Op(Expand{}).evaluate(std::vector{floats, Tensor::from<int64_t>({std::ssize(shape)}, shape)}).front();
    return {floats.values<float>().begin(), floats.values<float>().end()};
  }

  bool has_errors() const {
    return std::any_of(errors.begin(), errors.end(), [](float error) { return error != 0; });
  }

  Tensor moved(float direction, const Shape& shape) const {
    std::vector<float> result = values;
    for (size_t i = 0; i < result.size(); ++i) result[i] += direction * errors[i];
    return Tensor::from(shape, result);
  }
};

/// The ends of an error say nothing of a pole, or of an equality, between them.
void give_up_at_singularities(const Op& op, const std::vector<Operand>& operands, std::span<float> errors) {
  const auto* cast = op.as<Cast>();
  const bool compares = is_binary(op, BinaryKind::Equal);
  const bool at_zero = is_unary(op, UnaryKind::Reciprocal) || is_binary(op, BinaryKind::Pow) ||
                       is_binary(op, BinaryKind::Div) || (cast != nullptr && cast->to == DType::Bool);
  if (!compares && !at_zero) return;
  const Operand& x = operands[is_binary(op, BinaryKind::Div) ? 1 : 0];
  for (size_t i = 0; i < errors.size(); ++i) {
    const float reach = x.errors[i] + (compares ? operands[1].errors[i] : 0);
    if (reach > 0 && reach >= std::abs(x.values[i] - (compares ? operands[1].values[i] : 0))) errors[i] = unbounded;
  }
}

/// Sets `errors` to the most that the result moves when the inputs move to the ends of their errors.
void pass_on_errors(const Op& op, std::span<const Bounded> inputs, const std::vector<Operand>& operands,
                    const Tensor& result, std::span<float> errors) {
  unsigned moving = 0;
  for (size_t k = 0; k < operands.size(); ++k) {
    // Whole numbers are either right or unknown.
    const bool is_real = is_float(inputs[k].value.dtype());
    if (is_real && operands[k].has_errors()) moving |= 1U << k;
    for (size_t i = 0; i < errors.size(); ++i) {
      if (is_real ? operands[k].errors[i] == unbounded : operands[k].errors[i] > 0) errors[i] = unbounded;
    }
  }
  if (moving == 0) return;
  const std::vector<double> center = to_doubles(result);
  for (unsigned corner = 0; corner <= moving; ++corner) {
    if ((corner & ~moving) != 0) continue;
    std::vector<Tensor> moved;
    for (size_t k = 0; k < operands.size(); ++k) {
      const bool moves = (moving >> k & 1U) != 0;
      moved.push_back(moves ? operands[k].moved((corner >> k & 1U) != 0 ? 1 : -1, result.shape()) : inputs[k].value);
    }
    const std::vector<double> there = to_doubles(op.evaluate(moved).front());
    for (size_t i = 0; i < errors.size(); ++i)
      errors[i] = std::max(errors[i], static_cast<float>(std::min(distance(there[i], center[i]), 1e38)));
  }
  give_up_at_singularities(op, operands, errors);
}

/// The result of float32 arithmetic before it is rounded, or as good as that.
std::vector<double> in_doubles(const Op& op, std::span<const Bounded> inputs) {
  std::vector<Tensor> doubles;
  for (const Bounded& input : inputs) doubles.push_back(convert(input.value, DType::Float64));
  return to_doubles(op.evaluate(doubles).front());
}

/// A clip to [0, top] after arithmetic may become a HardSigmoid, whose error is a share of the top.
float ramp_error(const Op& op) {
  const bool is_ramp =
      is_unary(op, UnaryKind::Clip) && op.as<Unary>()->alpha == 0 && std::isfinite(op.as<Unary>()->beta);
  return is_ramp ? arithmetic_error * static_cast<float>(std::abs(op.as<Unary>()->beta)) : 0;
}

}  // namespace

void bound_elementwise(const Op& op, std::span<const Bounded> inputs, Bounded& result) {
  const std::optional<Kind> kind = kind_of(op, result.value.dtype());
  if (!kind) return;
  const Shape& shape = result.value.shape();
  std::vector<Operand> operands;
  for (const Bounded& input : inputs) operands.emplace_back(input, shape, *kind);
  result.error = Tensor::zeros(DType::Float32, shape);
  result.rounded = Tensor::zeros(DType::Float32, shape);
  const std::span<float> errors = result.error.values<float>();
  const std::span<float> rounded = result.rounded.values<float>();
  pass_on_errors(op, inputs, operands, result.value, errors);
  if (*kind == Kind::Jumps || !is_float(result.value.dtype())) {
    std::transform(errors.begin(), errors.end(), rounded.begin(), [](float error) { return error > 0 ? 1.0F : 0.0F; });
    return;
  }

  const std::span<const float> values = result.value.values<float>();
  const std::vector<double> unrounded = *kind == Kind::Arithmetic ? in_doubles(op, inputs) : std::vector<double>();
  const auto share = *kind == Kind::Selects      ? 0.0F
                     : *kind == Kind::Arithmetic ? arithmetic_error
                                                 : static_cast<float>(tolerance_of(DType::Float32));
  const float ramp = ramp_error(op);
  const Operand& x = operands.front();
  for (size_t i = 0; i < values.size(); ++i) {
    errors[i] += share * std::abs(values[i]) + (x.errors[i] > 0 ? ramp : 0);
    if (*kind == Kind::WithTails) errors[i] += tail_error * std::max(1.0F, std::abs(x.values[i]));
    const bool rounds = *kind == Kind::Arithmetic ? unrounded[i] != values[i] : *kind != Kind::Selects;
    rounded[i] = rounds || x.rounded[i] != 0 || operands.back().rounded[i] != 0 ? 1 : 0;
  }
}

}  // namespace plumb::bounds
