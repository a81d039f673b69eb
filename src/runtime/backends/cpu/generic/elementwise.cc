#include <algorithm>
#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/generic/map.h"
#include "runtime/backends/cpu/generic/wide_loops.h"
#include "runtime/backends/cpu/steps/axes.h"
#include "runtime/ops/arithmetic.h"
#include "runtime/ops/element_rules.h"

namespace plumb::cpu {
namespace {

/// A kernel, and the types in which it wants its inputs and gives its result.
struct Formula {
  std::string_view name;
  MapKernel kernel;
  std::vector<DType> inputs;
  DType result = DType::Float32;
  double cycles = 1;
};

using Loop = void (*)(const void* const* in, void* out, int64_t count);

/// Bools are read as bytes, since a file may hold any byte where a bool belongs.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

/// With a constant kind, so that the compiler can use vectors.
template <class T, BinaryKind kind>
void combine_all(const void* const* in, void* out, int64_t count) {
  using Result = std::conditional_t<is_comparison(kind), uint8_t, Stored<T>>;
  const auto* __restrict a = static_cast<const Stored<T>*>(in[0]);
  const auto* __restrict b = static_cast<const Stored<T>*>(in[1]);
  auto* __restrict y = static_cast<Result*>(out);
  for (int64_t i = 0; i < count; ++i) {
    y[i] = static_cast<Result>(combine<Stored<T>>(kind, static_cast<T>(a[i]), static_cast<T>(b[i])));
  }
}

template <class T, BinaryKind... kinds>
Loop loop_among(BinaryKind kind) {
  Loop found = nullptr;
  ((found = kind == kinds ? combine_all<T, kinds> : found), ...);
  return found;
}

template <class T, BinaryKind kind>
Loop comparison(const Kernels& kernels) {
  if constexpr (sizeof(T) == 4) return widest<combine_all<T, kind>, true>(kernels);
  return combine_all<T, kind>;
}

/// Null for the kinds that cost more than choosing among them does.
template <class T>
Loop cheap_loop(const Kernels& kernels, BinaryKind kind) {
  using enum BinaryKind;
  if (kind == Equal) return comparison<T, Equal>(kernels);
  if (kind == Less) return comparison<T, Less>(kernels);
  if (kind == LessEqual) return comparison<T, LessEqual>(kernels);
  if constexpr (std::is_same_v<T, bool>) {
    return loop_among<T, And, Or, Xor>(kind);
  } else if constexpr (std::is_integral_v<T>) {
    return loop_among<T, Add, Sub, Mul, Min, Max, And, Or, Xor>(kind);
  } else if constexpr (std::is_same_v<T, double>) {
    return loop_among<T, Add, Sub, Mul, Div>(kind);
  } else {
    return nullptr;
  }
}

bool is_short_float(DType dtype) { return is_float(dtype) && dtype != DType::Float64; }

std::optional<Formula> cheap_binary(const Kernels& kernels, BinaryKind kind, DType dtype) {
  const auto in = [&]<class T>(T) -> std::optional<Formula> {
    const Loop loop = cheap_loop<T>(kernels, kind);
    if (loop == nullptr) return std::nullopt;
    constexpr DType as = DTypeOf<T>::value;
    return Formula{is_comparison(kind) ? "compare" : "binary", loop, {as, as}, is_comparison(kind) ? DType::Bool : as};
  };
  if (is_float(dtype)) return is_short_float(dtype) ? in(float{}) : in(double{});
  if (dtype == DType::Bool) return in(bool{});
  if (dtype == DType::UInt64) return std::nullopt;
  return dtype == DType::Int64 || dtype == DType::UInt32 ? in(int64_t{}) : in(int32_t{});
}

template <class A, class B, class Function>
Formula costly_binary(Function function) {
  const auto kernel = [function](const void* const* in, void* out, int64_t count) {
    const auto* a = static_cast<const A*>(in[0]);
    const auto* b = static_cast<const B*>(in[1]);
    for (int64_t i = 0; i < count; ++i) static_cast<A*>(out)[i] = function(a[i], b[i]);
  };
  return {"binary", kernel, {DTypeOf<A>::value, DTypeOf<B>::value}, DTypeOf<A>::value, 15};
}

Formula binary_formula(const Kernels& kernels, BinaryKind kind, DType left, DType right) {
  if (std::optional<Formula> cheap = cheap_binary(kernels, kind, left)) return std::move(*cheap);
  const auto by_kind = [kind](auto a, auto b) { return combine(kind, a, b); };
  if (is_short_float(left) && is_short_float(right)) return costly_binary<float, float>(by_kind);
  Formula formula;
  with_compute_type(left, [&]<class T>(T) {
    formula = costly_binary<T, T>(by_kind);
    if constexpr (std::is_integral_v<T>) {
      const auto power = [](T base, auto exponent) { return integer_power(base, exponent); };
      if (kind != BinaryKind::Pow) return;
      formula = is_float(right) ? costly_binary<T, double>(power) : costly_binary<T, int64_t>(power);
    }
  });
  return formula;
}

void negate_bools(const void* const* in, void* out, int64_t count) {
  const auto* x = static_cast<const uint8_t*>(in[0]);
  for (int64_t i = 0; i < count; ++i) static_cast<uint8_t*>(out)[i] = x[i] == 0 ? 1 : 0;
}

Formula unary_formula(const Unary& op, DType dtype) {
  if (dtype == DType::Bool) return {"unary", negate_bools, {dtype}, dtype, 0.1};
  if (is_short_float(dtype)) {
    const auto kernel = [op](const void* const* in, void* out, int64_t count) {
      apply_unary(op, static_cast<const float*>(in[0]), static_cast<float*>(out), count);
    };
    return {"unary", kernel, {DType::Float32}, DType::Float32, 15};
  }
  Formula formula;
  with_compute_type(dtype, [&]<class T>(T) {
    const auto kernel = [=](const void* const* in, void* out, int64_t count) {
      const auto* x = static_cast<const T*>(in[0]);
      std::transform(x, x + count, static_cast<T*>(out), [&](T value) {
        if constexpr (std::is_integral_v<T>) {
          return apply_to_integer(op, dtype, value);
        } else {
          return apply_unary(op, value);
        }
      });
    };
    formula = {"unary", kernel, {DTypeOf<T>::value}, DTypeOf<T>::value, 5};
  });
  return formula;
}

template <class Bits>
void choose_all(const void* const* in, void* out, int64_t count) {
  const auto* __restrict condition = static_cast<const uint8_t*>(in[0]);
  const auto* __restrict a = static_cast<const Bits*>(in[1]);
  const auto* __restrict b = static_cast<const Bits*>(in[2]);
  auto* __restrict y = static_cast<Bits*>(out);
  for (int64_t i = 0; i < count; ++i) {
    // A mask made without a comparison, which the compiler would turn into a branch that no core can predict.
    const auto mask = static_cast<Bits>(-((condition[i] + 255) >> 8));
    y[i] = static_cast<Bits>((a[i] & mask) | (b[i] & ~mask));
  }
}

/// It may swap the inputs.
std::optional<Formula> formula_of(const Kernels& kernels, const Node& node, std::vector<View>& inputs) {
  const auto dtype = [&](size_t i) { return inputs[i].dtype; };
  if (const auto* unary = node.op.as<Unary>()) return unary_formula(*unary, dtype(0));
  if (const auto* binary = node.op.as<Binary>()) {
    using enum BinaryKind;
    const BinaryKind kind = binary->kind == Greater ? Less : binary->kind == GreaterEqual ? LessEqual : binary->kind;
    if (kind != binary->kind) std::swap(inputs[0], inputs[1]);
    return binary_formula(kernels, kind, dtype(0), dtype(1));
  }
  if (node.op.as<Where>() != nullptr) {
    const Loop loop = with_bits(size_of(dtype(1)), [&]<class Bits>(Bits) { return widest<choose_all<Bits>>(kernels); });
    return Formula{"where", loop, {DType::Bool, dtype(1), dtype(1)}, dtype(1)};
  }
  if (node.op.as<Cast>() != nullptr) return Formula{"cast", {}, {dtype(0)}, dtype(0), 0.5};
  return std::nullopt;
}

}  // namespace

bool lower_any_elementwise(Lowering& plan, const Node& node) {
  std::vector<View> views;
  for (const ValueId input : node.inputs) views.push_back(plan.view(input));
  std::optional<Formula> formula = formula_of(plan.kernels(), node, views);
  if (!formula) return false;
  const ValueId result = node.outputs[0];
  if (const auto* cast = node.op.as<Cast>(); cast != nullptr && (cast->keep_bits || cast->to == views[0].dtype)) {
    views[0].dtype = cast->to;
    plan.define(result, views[0]);
    return true;
  }
  const Shape& shape = plan.shape(result);
  const Ints order = leading_order(views, shape);
  std::vector<Operand> inputs;
  for (size_t i = 0; i < views.size(); ++i) {
    inputs.push_back({views[i].broadcast(shape).permuted(order), formula->inputs[i]});
  }
  const View out = plan.result(result, Fit::Inner, order);
  plan.describe(formula->name);
  emit_map(plan, {out, formula->result}, inputs, std::move(formula->kernel), formula->cycles);
  return true;
}

}  // namespace plumb::cpu
