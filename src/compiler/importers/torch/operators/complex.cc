// What the arithmetic operators mean for complex tensors.

#include "compiler/importers/torch/operators/complex.h"

#include "compiler/importers/einsum.h"
#include "compiler/importers/torch/operator_table.h"

namespace plumb::torch {
namespace {

bool is_complex(Call& call, const Argument& argument) {
  return argument.kind == Argument::Kind::Complex ||
         (argument.kind == Argument::Kind::Tensor && call.scope().meta(argument.text).is_complex);
}

template <class Function>
Expr for_both_parts(const Complex& z, const Function& function) {
  const Expr real = function(z.real);
  return Complex{real, function(z.imaginary)}.packed();
}

template <BinaryKind kind>
Results add(Call& call) {
  const Complex a = complex_self(call);
  const Complex b = complex_value(call, call.positional(1));
  const double alpha = call.real("alpha", 1);
  return Complex{a.real.binary(kind, scaled(b.real, alpha)), a.imaginary.binary(kind, scaled(b.imaginary, alpha))}
      .packed();
}

Results multiply(Call& call) {
  for (const size_t i : {0, 1}) {
    if (is_complex(call, call.positional(i))) continue;
    const Expr factor = call.scope().value(call.positional(i)).cast(DType::Float32);
    return for_both_parts(complex_value(call, call.positional(1 - i)), [&](Expr part) { return part * factor; });
  }
  return (complex_self(call) * complex_value(call, call.positional(1))).packed();
}

Results divide(Call& call) {
  const Complex a = complex_self(call);
  const Complex b = complex_value(call, call.positional(1));
  if (!is_complex(call, call.positional(1))) return for_both_parts(a, [&](Expr part) { return part / b.real; });
  const Expr norm = b.real * b.real + b.imaginary * b.imaginary;
  return for_both_parts(a * b.conjugate(), [&](Expr part) { return part / norm; });
}

Results negate(Call& call) {
  return for_both_parts(complex_self(call), [](Expr part) { return part.unary(UnaryKind::Neg); });
}

Results magnitude(Call& call) { return complex_self(call).magnitude(); }

Results exponential(Call& call) {
  const Complex z = complex_self(call);
  const Expr length = z.real.unary(UnaryKind::Exp);
  return Complex{length * z.imaginary.unary(UnaryKind::Cos), length * z.imaginary.unary(UnaryKind::Sin)}.packed();
}

template <ReduceKind kind>
Results reduce(Call& call) {
  Ints axes = call.integers("dim");
  if (axes.empty()) axes = identity_permutation(call.self().rank());
  return for_both_parts(complex_self(call), [&](Expr part) { return part.reduce(kind, axes, call.flag("keepdim")); });
}

Results matrix_product(Call& call) {
  const auto times = [](Expr a, Expr b) { return matmul(a, b); };
  return complex_product(complex_self(call), complex_value(call, call.positional(1)), times).packed();
}

Results einsum_of(Call& call) {
  call.ignore({"path"});
  const std::vector<Argument>& factors = call.get("tensors").items;
  supported_if(factors.size() == 2, "it must have two complex operands");
  const auto times = [&](Expr a, Expr b) { return einsum(std::string(call.text("equation")), {a, b}, &Expr::rank); };
  return complex_product(complex_value(call, factors[0]), complex_value(call, factors[1]), times).packed();
}

Expr in_result_type(Call& call, const Argument& argument) {
  if (!call.result().is_complex) return complex_value(call, argument).real;
  const bool stays = argument.kind == Argument::Kind::Tensor && is_complex(call, argument);
  return stays ? call.scope().value(argument) : complex_value(call, argument).packed();
}

Results convert(Call& call) {
  call.ignore({"other", "copy"});
  return in_result_type(call, call.positional(0));
}

Results copy(Call& call) { return in_result_type(call, call.get("src")).expand({call.self().shape()}); }

constexpr SourceOperator operators[] = {
    {"aten._to_copy", convert},
    {"aten.abs", magnitude},
    {"aten.add", add<BinaryKind::Add>},
    {"aten.bmm", matrix_product},
    {"aten.copy", copy},
    {"aten.div", divide},
    {"aten.einsum", einsum_of},
    {"aten.exp", exponential},
    {"aten.matmul", matrix_product},
    {"aten.mean", reduce<ReduceKind::Mean>},
    {"aten.mm", matrix_product},
    {"aten.mul", multiply},
    {"aten.neg", negate},
    {"aten.sub", add<BinaryKind::Sub>},
    {"aten.sum", reduce<ReduceKind::Sum>},
    {"aten.to", convert, Memory::SameIfPossible},
    {"aten.type_as", convert, Memory::SameIfPossible},
};

}  // namespace

Complex complex_value(Call& call, const Argument& argument) {
  if (argument.kind == Argument::Kind::Complex) {
    const auto number = [&](double value) {
      return Expr(call.builder(), call.builder().scalar(DType::Float32, value));
    };
    return {number(argument.real), number(argument.imaginary)};
  }
  const Expr x = call.scope().value(argument);
  return is_complex(call, argument) ? Complex::unpack(x) : Complex::of_real(x);
}

Complex complex_self(Call& call) {
  const Argument& first = call.positional(0);
  if (first.kind != Argument::Kind::Tensor) return complex_value(call, first);
  return is_complex(call, first) ? Complex::unpack(call.self()) : Complex::of_real(call.self());
}

Family complex_operators() { return operators; }

}  // namespace plumb::torch
