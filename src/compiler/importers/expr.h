#pragma once

#include <optional>
#include <vector>

#include "runtime/core/check.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/reduce.h"

namespace plumb {

class Expr;
using Exprs = std::vector<Expr>;
struct Extent;
using Extents = std::vector<Extent>;

/// A value together with its builder, so that a lowering reads like the formula it implements. Whatever can be
/// computed from constants and known extents is folded, so one formula serves static and dynamic shapes.
class Expr {
 public:
  /// An input that is left out.
  Expr() = default;
  Expr(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return id_ != no_value; }
  ValueId id() const { return id_; }
  Builder& builder() const;

  Type type() const { return builder().type(id_); }
  DType dtype() const { return builder().graph().type(id_).dtype; }
  int rank() const { return builder().graph().type(id_).rank(); }
  int64_t dim(int64_t axis) const { return builder().graph().type(id_).dim(axis); }
  /// `unknown_dim` if it is not known yet.
  int64_t known_size() const;
  bool is_constant() const { return builder().graph().constant(id_) != nullptr; }
  std::optional<Ints> known_ints() const { return constant_ints(builder().graph(), id_); }
  std::optional<double> known_scalar() const { return constant_scalar(builder().graph(), id_); }

  /// A node whose first input is this value.
  Exprs apply_all(const Op& op, const Exprs& others = {}) const;
  Expr apply(const Op& op, const Exprs& others = {}) const { return apply_all(op, others).front(); }

  /// Constants in the same graph: a scalar of this value's type, an int64 vector, and any tensor.
  Expr number(double value) const;
  Expr ints(const Ints& values) const;
  Expr constant(Tensor tensor) const;

  Expr unary(UnaryKind kind, double alpha = 0, double beta = 0) const;
  Expr binary(BinaryKind kind, Expr other) const;
  Expr cast(DType to) const;
  /// A 16-bit float as float32, so that a formula of several steps rounds once.
  Expr widened() const;
  Expr reduce(ReduceKind kind, const Ints& axes, bool keep_dims = true) const;

  /// The extents of axes [start, end), as an int64 vector.
  Expr shape(int64_t start = 0, int64_t end = INT64_MAX) const;
  /// As an int64 vector of one element. A negative axis counts from the end.
  Expr extent(int64_t axis) const;
  /// How many axes there are from `first` on, as an int64 vector of one element.
  Expr axis_count(int64_t first = 0) const;
  /// The axes from `first` to the last.
  Expr axes_from(int64_t first) const;
  /// 0, 1, ... up to but without this one-element value.
  Expr iota() const;

  /// A 0 keeps the input's extent, and -1 takes what is left.
  Expr reshape(const Ints& shape) const;
  /// As `reshape`, but extents may be computed and a 0 means 0.
  Expr view(const Extents& shape) const;
  Expr expand(const Extents& shape) const;
  Expr as_scalar() const;
  Expr as_vector() const;
  Expr squeeze(const Ints& axes) const;
  Expr unsqueeze(const Ints& axes) const;
  /// With `count` more axes of extent 1 at the end.
  Expr with_trailing_axes(const Extent& count) const;
  Expr transpose(const Ints& permutation) const;
  Expr slice(int64_t axis, const Extent& start, const Extent& end, int64_t step = 1) const;
  Expr flip(int64_t axis) const;
  Expr gather(int64_t axis, Expr indices) const;
  /// The slice at one index, without that axis.
  Expr at(int64_t axis, int64_t index) const;
  /// Equal parts.
  Exprs split(int64_t axis, int64_t count) const;
  Expr pad(int64_t axis, const Extent& before, const Extent& after, double fill = 0) const;

 private:
  Builder* builder_ = nullptr;
  ValueId id_ = no_value;
};

/// Part of a shape: a number, or an int64 vector of any length.
struct Extent {
  Extent(int64_t number) : number(number) {}  // NOLINT(google-explicit-constructor)
  Extent(Expr vector) : vector(vector) {}     // NOLINT(google-explicit-constructor)

  int64_t number = 0;
  Expr vector;
};

/// The parts as one int64 vector.
Expr join(Builder& builder, const Extents& parts);
Exprs add_node(Builder& builder, const Op& op, const Exprs& inputs);
Expr concat(const Exprs& parts, int64_t axis);
Expr stack(Exprs parts, int64_t axis);
Expr where(Expr condition, Expr a, Expr b);
Expr matmul(Expr a, Expr b, Expr bias = {});
/// The product of a vector's elements, as a vector of one element.
Expr product(Expr vector);

/// An operand of arithmetic. A number takes the type of the other operand.
struct Term {
  Term(double number) : number(number) {}    // NOLINT(google-explicit-constructor)
  Term(Expr value) : value(value) {}         // NOLINT(google-explicit-constructor)
  Term(int number) : number(number) {}       // NOLINT(google-explicit-constructor)
  Term(int64_t number) : integer(number) {}  // NOLINT(google-explicit-constructor)

  double number = 0;
  std::optional<int64_t> integer;
  std::optional<Expr> value;
};

Expr combine(BinaryKind kind, const Term& a, const Term& b);
inline Expr operator+(const Term& a, const Term& b) { return combine(BinaryKind::Add, a, b); }
inline Expr operator-(const Term& a, const Term& b) { return combine(BinaryKind::Sub, a, b); }
inline Expr operator*(const Term& a, const Term& b) { return combine(BinaryKind::Mul, a, b); }
inline Expr operator/(const Term& a, const Term& b) { return combine(BinaryKind::Div, a, b); }
inline Expr operator%(const Term& a, const Term& b) { return combine(BinaryKind::Mod, a, b); }
inline Expr operator&(const Term& a, const Term& b) { return combine(BinaryKind::And, a, b); }
inline Expr operator|(const Term& a, const Term& b) { return combine(BinaryKind::Or, a, b); }
inline Expr operator<<(const Term& a, const Term& b) { return combine(BinaryKind::ShiftLeft, a, b); }
inline Expr operator>>(const Term& a, const Term& b) { return combine(BinaryKind::ShiftRight, a, b); }
inline Expr operator<(const Term& a, const Term& b) { return combine(BinaryKind::Less, a, b); }
inline Expr operator<=(const Term& a, const Term& b) { return combine(BinaryKind::LessEqual, a, b); }
inline Expr operator>(const Term& a, const Term& b) { return combine(BinaryKind::Greater, a, b); }
inline Expr operator>=(const Term& a, const Term& b) { return combine(BinaryKind::GreaterEqual, a, b); }
inline Expr equal(const Term& a, const Term& b) { return combine(BinaryKind::Equal, a, b); }
inline Expr minimum(const Term& a, const Term& b) { return combine(BinaryKind::Min, a, b); }
inline Expr maximum(const Term& a, const Term& b) { return combine(BinaryKind::Max, a, b); }
inline Expr power(const Term& a, const Term& b) { return combine(BinaryKind::Pow, a, b); }

/// Adds nothing for a factor of 1.
inline Expr scaled(Expr x, double factor) { return factor == 1 ? x : x * factor; }
/// Adds nothing if the addend is left out.
inline Expr plus(Expr x, Expr addend) { return addend ? x + addend : x; }

}  // namespace plumb
