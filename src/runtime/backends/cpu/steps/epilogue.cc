#include "runtime/backends/cpu/steps/epilogue.h"

#include <cmath>

namespace plumb::cpu {

std::optional<Activation> as_activation(const Unary& unary) {
  const auto with = [&](Function function) {
    return Activation{function, static_cast<float>(unary.alpha), static_cast<float>(unary.beta)};
  };
  switch (unary.kind) {
    case UnaryKind::Relu: return Activation{Function::Clip, 0, INFINITY};
    case UnaryKind::Clip: return with(Function::Clip);
    case UnaryKind::LeakyRelu: return with(Function::LeakyRelu);
    case UnaryKind::Elu: return with(Function::Elu);
    case UnaryKind::HardSigmoid: return with(Function::HardSigmoid);
    case UnaryKind::HardSwish: return with(Function::HardSwish);
    case UnaryKind::Sigmoid: return with(Function::Sigmoid);
    case UnaryKind::Silu: return with(Function::Silu);
    case UnaryKind::Tanh: return with(Function::Tanh);
    case UnaryKind::Gelu: return with(Function::Gelu);
    case UnaryKind::GeluTanh: return with(Function::GeluTanh);
    case UnaryKind::Softplus: return with(Function::Softplus);
    case UnaryKind::Erf: return with(Function::Erf);
    case UnaryKind::Exp: return with(Function::Exp);
    case UnaryKind::Abs: return with(Function::Abs);
    case UnaryKind::Neg: return with(Function::Neg);
    case UnaryKind::Sqrt: return with(Function::Sqrt);
    case UnaryKind::Reciprocal: return with(Function::Reciprocal);
    case UnaryKind::Floor: return with(Function::Floor);
    case UnaryKind::Ceil: return with(Function::Ceil);
    case UnaryKind::Round: return with(Function::Round);
    case UnaryKind::Log: return with(Function::Log);
    case UnaryKind::Sin: return with(Function::Sin);
    case UnaryKind::Cos: return with(Function::Cos);
    case UnaryKind::Sign: return with(Function::Sign);
    default: return std::nullopt;
  }
}

std::optional<Activation> activation_of(const Lowering& plan, const Node* node) {
  if (node == nullptr || node->op.as<Unary>() == nullptr || !plan.computes_in_floats(*node)) return std::nullopt;
  return as_activation(*node->op.as<Unary>());
}

double cycles_per_element(const Lowering& plan, const Activation& activation) {
  return activation.function > Function::Clip ? plan.costs().function : plan.costs().arithmetic;
}

Epilogue absorb_epilogue(Lowering& plan, ValueId value, bool with_residual) {
  const Tail tail =
      absorb_tail(plan, value, with_residual, [&](const Node& node) { return activation_of(plan, &node).has_value(); });
  return {tail.result, activation_of(plan, tail.activation).value_or(Activation{}), tail.residual, tail.residual_last};
}

RowsRef residual_rows(Lowering& plan, const Epilogue& epilogue, const Ints& order) {
  if (epilogue.residual == no_value) return {};
  const View residual = plan.view(epilogue.residual).broadcast(plan.shape(epilogue.result));
  return RowsRef(plan.fitted(order.empty() ? residual : residual.permuted(order), Fit::Rows));
}

}  // namespace plumb::cpu
