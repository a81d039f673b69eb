#include "compiler/exporters/onnx/asserted_conditions.h"

#include <numbers>

#include "compiler/importers/expr.h"
#include "runtime/graph/copy.h"
#include "runtime/graph/size_formula.h"
#include "runtime/ops/control_flow.h"

namespace plumb::onnx_export {
namespace {

Expr is_true(Expr x) { return x.cast(DType::Bool); }
Expr floored(Expr x) { return x.unary(UnaryKind::Floor); }

/// On float64 scalars. A truth value comes back as a bool.
Expr applied(SizeOperation operation, std::span<const Expr> in) {
  using enum SizeOperation;
  switch (operation) {
    case Not: return equal(in[0], 0);
    case Negate: return 0 - in[0];
    case Abs: return in[0].unary(UnaryKind::Abs);
    case Floor: return floored(in[0]);
    case Ceil: return in[0].unary(UnaryKind::Ceil);
    case Trunc: return in[0].cast(DType::Int64);
    case Round: return in[0].unary(UnaryKind::Round);
    case Log2: {
      const Expr rough = in[0].unary(UnaryKind::Log) * std::numbers::log2e;
      const Expr whole = rough.unary(UnaryKind::Round);
      return where(equal(power(2, whole), in[0]), whole, rough);
    }
    case Add: return in[0] + in[1];
    case Subtract: return in[0] - in[1];
    case Multiply: return in[0] * in[1];
    case Divide: return in[0] / in[1];
    case FloorDivide: return floored(in[0] / in[1]);
    case Modulo: return in[0] - in[1] * floored(in[0] / in[1]);
    case Power: return power(in[0], in[1]);
    case Min: return minimum(in[0], in[1]);
    case Max: return maximum(in[0], in[1]);
    case Equal: return equal(in[0], in[1]);
    case NotEqual: return equal(in[0], in[1]).unary(UnaryKind::Not);
    case Less: return in[0] < in[1];
    case LessEqual: return in[0] <= in[1];
    case Greater: return in[0] > in[1];
    case GreaterEqual: return in[0] >= in[1];
    case And: return is_true(in[0]) & is_true(in[1]);
    case Or: return is_true(in[0]) | is_true(in[1]);
    default: return where(is_true(in[1]), in[0], in[2]);
  }
}

Expr computed(Builder& builder, const SizeFormula& formula) {
  Exprs stack;
  for (const SizeTerm& term : formula.terms) {
    const size_t operands = operand_count(term.operation);
    Expr value;
    if (term.reads_input()) {
      value = {builder, builder.graph().inputs()[term.input]};
      if (term.operation == SizeOperation::Extent) value = value.extent(term.axis).as_scalar();
    } else if (operands == 0) {
      value = {builder, builder.scalar(DType::Float64, term.number)};
    } else {
      value = applied(term.operation, std::span(stack).last(operands));
    }
    stack.resize(stack.size() - operands);
    stack.push_back(value.cast(DType::Float64));
  }
  return is_true(stack[0]);
}

}  // namespace

Graph with_conditions_asserted(const Graph& graph, const Signature& signature) {
  Graph result;
  ValueMap map(graph, result);
  Builder builder(result);
  for (const ValueId input : graph.inputs()) map.copy_as_input(input);
  for (const Node& node : graph.nodes()) map.copy_node(node);
  Expr first(builder, map.get(graph.outputs()[0]));
  for (const Condition& condition : signature.conditions) {
    const Assert check{"the model was exported for " + condition.text};
    first = computed(builder, *condition.formula).apply(check, {first});
  }
  for (const ValueId output : graph.outputs())
    result.add_output(output == graph.outputs()[0] ? first.id() : map.get(output));
  return result;
}

}  // namespace plumb::onnx_export
