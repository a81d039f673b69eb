#include "runtime/graph/size_formula.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/core/check.h"

namespace plumb {
namespace {

double leaf(const SizeTerm& term, std::span<const Tensor> inputs) {
  if (inputs.empty() || !term.reads_input()) return term.number;
  const Tensor& input = inputs[term.input];
  return static_cast<double>(term.operation == SizeOperation::Extent ? input.shape()[term.axis]
                                                                     : input.values<int64_t>()[0]);
}

double truth(bool holds) { return holds ? 1 : 0; }

double applied(SizeOperation operation, double a, double b, double c) {
  using enum SizeOperation;
  switch (operation) {
    case Not: return truth(a == 0);
    case Negate: return -a;
    case Abs: return std::abs(a);
    case Floor: return std::floor(a);
    case Ceil: return std::ceil(a);
    case Trunc: return std::trunc(a);
    case Round: return std::nearbyint(a);
    case Log2: return std::log2(a);
    case Add: return a + b;
    case Subtract: return a - b;
    case Multiply: return a * b;
    case Divide: return a / b;
    case FloorDivide: return std::floor(a / b);
    case Modulo: return a - b * std::floor(a / b);
    case Power: return std::pow(a, b);
    case Min: return std::min(a, b);
    case Max: return std::max(a, b);
    case Equal: return truth(a == b);
    case NotEqual: return truth(a < b || a > b);
    case Less: return truth(a < b);
    case LessEqual: return truth(a <= b);
    case Greater: return truth(a > b);
    case GreaterEqual: return truth(a >= b);
    case And: return truth(a != 0 && b != 0);
    case Or: return truth(a != 0 || b != 0);
    default: return b != 0 ? a : c;
  }
}

bool is_declared(const SizeTerm& term, std::span<const TensorInfo> inputs) {
  if (term.input >= inputs.size()) return false;
  const TensorInfo& input = inputs[term.input];
  if (!input.shape) return false;
  if (term.operation == SizeOperation::Extent) return term.axis < input.shape->size();
  return input.dtype == DType::Int64 && input.shape->empty() && term.axis == 0;
}

}  // namespace

void SizeFormula::check(std::span<const TensorInfo> inputs) const {
  int depth = 0;
  bool is_whole = true;
  for (const SizeTerm& term : terms) {
    depth += 1 - operand_count(term.operation);
    is_whole = is_whole && depth > 0 && depth <= most_depth && (!term.reads_input() || is_declared(term, inputs));
  }
  require(is_whole && depth == 1, "a condition on the inputs is malformed");
}

double SizeFormula::evaluate(std::span<const Tensor> inputs) const {
  std::array<double, most_depth + 2> stack{};
  int depth = 0;
  for (const SizeTerm& term : terms) {
    const int operands = operand_count(term.operation);
    depth -= operands;
    stack[depth] =
        operands == 0 ? leaf(term, inputs) : applied(term.operation, stack[depth], stack[depth + 1], stack[depth + 2]);
    ++depth;
  }
  return stack[0];
}

}  // namespace plumb
