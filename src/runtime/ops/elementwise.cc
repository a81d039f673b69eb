#include "runtime/ops/elementwise.h"

#include <algorithm>
#include <cstring>

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/compute_types.h"
#include "runtime/ops/element_rules.h"
#include "runtime/ops/shape_rules.h"
#include "runtime/ops/strided.h"

namespace plumb {
namespace {

template <class T>
using RunValues = std::array<T, StridedRun::longest>;

bool accepts(UnaryKind kind, DType dtype) {
  switch (kind) {
    case UnaryKind::Not: return !is_float(dtype);
    case UnaryKind::Abs:
    case UnaryKind::Neg:
    case UnaryKind::Sign:
    case UnaryKind::Ceil:
    case UnaryKind::Floor:
    case UnaryKind::Round:
    case UnaryKind::Relu:
    case UnaryKind::Clip: return dtype != DType::Bool;
    default: return is_float(dtype);
  }
}

bool accepts(BinaryKind kind, DType dtype) {
  switch (kind) {
    case BinaryKind::And:
    case BinaryKind::Or:
    case BinaryKind::Xor: return !is_float(dtype);
    case BinaryKind::ShiftLeft:
    case BinaryKind::ShiftRight: return is_integer(dtype);
    case BinaryKind::Min:
    case BinaryKind::Max: return true;
    default: return is_comparison(kind) || dtype != DType::Bool;
  }
}

/// y = function(a, b) with broadcasting, where `a` is read as `A` and `b` as `B`.
template <class A, class B, class Function>
void zip(const Tensor& a, const Tensor& b, Tensor& y, const Function& function) {
  const std::vector views = {broadcast_view(a.shape(), y.rank()), broadcast_view(b.shape(), y.rank())};
  for_each_run(y.shape(), views, [&](const StridedRun& run) {
    RunValues<A> left;
    RunValues<B> right;
    RunValues<A> result;
    // A broadcast view steps by 0 or by 1.
    load_elements(a, run.offset[0], run.step[0] == 0 ? 1 : run.count, left.data());
    load_elements(b, run.offset[1], run.step[1] == 0 ? 1 : run.count, right.data());
    for (int64_t i = 0; i < run.count; ++i) result[i] = function(left[i * run.step[0]], right[i * run.step[1]]);
    store_elements(result.data(), run.position, run.count, y);
  });
}

template <class T, class Exponent>
void raise_integers(const Tensor& base, const Tensor& exponent, Tensor& y) {
  zip<T, Exponent>(base, exponent, y, [](T a, Exponent b) { return integer_power(a, b); });
}

}  // namespace

std::span<const std::string_view> enum_names(UnaryKind) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"abs",  "neg",          "sign",       "ceil",  "floor", "round",     "sqrt",     "reciprocal", "exp",
       "log",  "erf",          "sin",        "cos",   "tan",   "asin",      "acos",     "atan",       "sinh",
       "cosh", "tanh",         "asinh",      "acosh", "atanh", "sigmoid",   "relu",     "clip",       "leaky_relu",
       "elu",  "hard_sigmoid", "hard_swish", "silu",  "gelu",  "gelu_tanh", "softplus", "not",        "is_nan"});
  static_assert(names.size() == static_cast<size_t>(UnaryKind::IsNan) + 1);
  return names;
}

void Unary::fields(FieldVisitor& visit) {
  visit("kind", kind);
  visit("alpha", alpha);
  visit("beta", beta);
}

Types Unary::infer(const Operands& in) const {
  expect_inputs(in, 1, 1);
  const Type& x = in[0];
  require(accepts(kind, x.dtype), "'{}' is not defined for {}", enum_name(kind), x.dtype);
  return one_output(kind == UnaryKind::IsNan ? DType::Bool : x.dtype, x.shape);
}

void Unary::reference(const Inputs& in, Outputs out) const {
  const Tensor& x = in[0];
  with_compute_type(x.dtype(), [&]<class T>(T) {
    RunValues<T> values;
    for (int64_t first = 0; first < x.size(); first += StridedRun::longest) {
      const int64_t count = std::min(StridedRun::longest, x.size() - first);
      load_elements(x, first, count, values.data());
      for (T& value : std::span(values.data(), count)) {
        if constexpr (std::is_integral_v<T>) {
          value = apply_to_integer(*this, x.dtype(), value);
        } else {
          value = apply_unary(*this, value);
        }
      }
      store_elements(values.data(), first, count, out[0]);
    }
  });
}

std::span<const std::string_view> enum_names(BinaryKind) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"add", "sub", "mul", "div",        "pow",         "mod",   "fmod", "min",        "max",     "prelu",
       "and", "or",  "xor", "shift_left", "shift_right", "equal", "less", "less_equal", "greater", "greater_equal"});
  static_assert(names.size() == static_cast<size_t>(BinaryKind::GreaterEqual) + 1);
  return names;
}

void Binary::fields(FieldVisitor& visit) { visit("kind", kind); }

Types Binary::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  const Type& a = in[0];
  const Type& b = in[1];
  require(a.dtype == b.dtype || kind == BinaryKind::Pow, "the inputs must have one type, but are {} and {}", a, b);
  require(accepts(kind, a.dtype) && accepts(kind, b.dtype), "'{}' is not defined for {} and {}", enum_name(kind),
          a.dtype, b.dtype);
  return one_output(is_comparison(kind) ? DType::Bool : a.dtype, broadcast_if_ranked(a.shape, b.shape));
}

void Binary::reference(const Inputs& in, Outputs out) const {
  with_compute_type(in[0].dtype(), [&]<class T>(T) {
    if constexpr (std::is_integral_v<T>) {
      if (kind == BinaryKind::Pow) {
        const auto raise = is_float(in[1].dtype()) ? raise_integers<T, double> : raise_integers<T, int64_t>;
        return raise(in[0], in[1], out[0]);
      }
    }
    zip<T, T>(in[0], in[1], out[0], [kind = kind](T a, T b) { return combine(kind, a, b); });
  });
}

Types Where::infer(const Operands& in) const {
  expect_inputs(in, 3, 3);
  expect_dtype(in, 0, DType::Bool);
  expect_dtype(in, 2, in[1].dtype);
  return one_output(in[1].dtype, broadcast_if_ranked(in[0].shape, broadcast_if_ranked(in[1].shape, in[2].shape)));
}

void Where::reference(const Inputs& in, Outputs out) const {
  Tensor& y = out[0];
  const size_t size = size_of(y.dtype());
  const std::array sources = {in[0].bytes(), in[1].bytes(), in[2].bytes()};
  std::vector<Ints> views(sources.size());
  for (size_t i = 0; i < views.size(); ++i) views[i] = broadcast_view(in[i].shape(), y.rank());
  for_each_run(y.shape(), views, [&](const StridedRun& run) {
    for (int64_t i = 0; i < run.count; ++i) {
      const size_t chosen = sources[0][run.offset[0] + i * run.step[0]] != std::byte{0} ? 1 : 2;
      const int64_t offset = run.offset[chosen] + i * run.step[chosen];
      std::memcpy(y.bytes() + (run.position + i) * size, sources[chosen] + offset * size, size);
    }
  });
}

void Cast::fields(FieldVisitor& visit) {
  visit("to", to);
  visit("keep_bits", keep_bits);
}

Types Cast::infer(const Operands& in) const {
  expect_inputs(in, 1, 1);
  require(!keep_bits || size_of(to) == size_of(in[0].dtype), "{} and {} differ in width, so the bits cannot be kept",
          in[0].dtype, to);
  return one_output(to, in[0].shape);
}

void Cast::reference(const Inputs& in, Outputs out) const {
  convert_elements(keep_bits ? to : in[0].dtype(), in[0].bytes(), to, out[0].bytes(), out[0].size());
}

}  // namespace plumb
