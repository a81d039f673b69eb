#pragma once

#include "runtime/graph/op.h"

namespace plumb {

enum class UnaryKind {
  Abs,
  Neg,
  Sign,
  Ceil,
  Floor,
  Round,  ///< Halves go to the even neighbour.
  Sqrt,
  Reciprocal,
  Exp,
  Log,
  Erf,
  Sin,
  Cos,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Tanh,
  Asinh,
  Acosh,
  Atanh,
  Sigmoid,
  Relu,
  Clip,         ///< min(max(x, alpha), beta); NaN stays NaN.
  LeakyRelu,    ///< x < 0 ? alpha * x : x
  Elu,          ///< beta * (x < 0 ? alpha * (exp(x) - 1) : x); beta is 1 unless this is a SELU.
  HardSigmoid,  ///< clip(alpha * x + beta, 0, 1)
  HardSwish,    ///< x * clip(alpha * x + beta, 0, 1)
  Silu,         ///< x * sigmoid(x)
  Gelu,         ///< x * (1 + erf(x / sqrt(2))) / 2
  GeluTanh,     ///< GELU's approximation through tanh.
  Softplus,
  Not,    ///< Logical for bool, bitwise for integers.
  IsNan,  ///< Gives bool.
};
std::span<const std::string_view> enum_names(UnaryKind);

/// (x) -> y. `alpha` and `beta` mean what the kind says.
struct Unary {
  static constexpr std::string_view name = "Unary";
  UnaryKind kind = UnaryKind::Relu;
  double alpha = 0;
  double beta = 0;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

enum class BinaryKind {
  Add,
  Sub,
  Mul,
  Div,   ///< Integers round toward zero, and give 0 for a divisor of 0.
  Pow,   ///< The exponent may have another type than the base.
  Mod,   ///< The result has the divisor's sign.
  FMod,  ///< The result has the dividend's sign.
  Min,
  Max,
  PRelu,  ///< a < 0 ? a * b : a
  And,    ///< With Or and Xor: logical for bool, bitwise for integers.
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
  Equal,  ///< This and the kinds below give bool.
  Less,
  LessEqual,
  Greater,
  GreaterEqual,
};
std::span<const std::string_view> enum_names(BinaryKind);

/// (a, b) -> y, with NumPy's broadcasting. Both inputs have one type. Integers wrap.
struct Binary {
  static constexpr std::string_view name = "Binary";
  BinaryKind kind = BinaryKind::Add;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (condition, a, b) -> condition ? a : b, with broadcasting.
struct Where {
  static constexpr std::string_view name = "Where";
  static constexpr uint32_t moved_operands = operand_set(1, 2);

  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

/// (x) -> y, by the rules of `convert_elements`, or with the same bits in a type of equal width.
struct Cast {
  static constexpr std::string_view name = "Cast";
  DType to = DType::Float32;
  bool keep_bits = false;

  void fields(FieldVisitor& visit);
  Types infer(const Operands& in) const;
  void reference(const Inputs& in, Outputs out) const;
};

}  // namespace plumb
