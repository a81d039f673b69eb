#pragma once

#include <algorithm>
#include <concepts>

#include "runtime/ops/compute_types.h"
#include "runtime/ops/elementwise.h"

// What Unary and Binary make of one element, for the reference kernels and for backends that run on the host.
namespace plumb {

template <class T>
T apply_to_integer(const Unary& op, DType dtype, T x) {
  switch (op.kind) {
    case UnaryKind::Abs: return wrapping_abs(x);
    case UnaryKind::Neg: return wrapping_sub(T{}, x);
    case UnaryKind::Sign: return is_negative(x) ? static_cast<T>(-1) : static_cast<T>(x != 0);
    case UnaryKind::Relu: return std::max(x, T{});
    case UnaryKind::Clip: return std::min(std::max(x, saturate_to<T>(dtype, op.alpha)), saturate_to<T>(dtype, op.beta));
    case UnaryKind::Not: return dtype == DType::Bool ? x ^ 1 : ~x;
    default: return x;
  }
}

constexpr bool is_comparison(BinaryKind kind) { return kind >= BinaryKind::Equal; }

template <class T>
T integer_power(T base, int64_t exponent) {
  const bool is_unit = base == 1 || (is_negative(base) && base + 1 == 0);
  if (exponent < 0 && !is_unit) return 0;
  T result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1, base = wrapping_mul(base, base)) {
    if ((bits & 1) != 0) result = wrapping_mul(result, base);
  }
  return result;
}

template <class T>
T integer_power(T base, double exponent) {
  const bool is_whole = std::abs(exponent) < 0x1p63 && exponent == std::floor(exponent);
  if (is_whole) return integer_power(base, static_cast<int64_t>(exponent));
  const double power = std::pow(static_cast<double>(base), exponent);
  return std::isnan(power) ? 0 : saturate_to<T>(DTypeOf<T>::value, power);
}

/// The kinds that mean one thing for floats and another, or nothing, for integers.
template <std::floating_point T>
T combine_by_type(BinaryKind kind, T a, T b) {
  if (kind == BinaryKind::Div) return a / b;
  if (kind == BinaryKind::Pow) return std::pow(a, b);
  const T rest = std::fmod(a, b);
  if (kind == BinaryKind::FMod) return rest;
  if (rest == 0) return std::copysign(T{}, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

template <std::integral T>
[[gnu::always_inline]] inline T combine_by_type(BinaryKind kind, T a, T b) {
  // The lowest value divided by -1 would overflow.
  const bool by_minus_one = is_negative(b) && b + 1 == 0;
  const bool shifts_out = static_cast<uint64_t>(b) >= 64;
  switch (kind) {
    case BinaryKind::Div: return b == 0 ? 0 : by_minus_one ? wrapping_sub(T{}, a) : a / b;
    case BinaryKind::And: return a & b;
    case BinaryKind::Or: return a | b;
    case BinaryKind::Xor: return a ^ b;
    case BinaryKind::ShiftLeft: return shifts_out ? 0 : static_cast<T>(static_cast<uint64_t>(a) << b);
    case BinaryKind::ShiftRight: return shifts_out ? static_cast<T>(is_negative(a) ? -1 : 0) : a >> b;
    default: break;
  }
  const T rest = b == 0 || by_minus_one ? 0 : a % b;
  return kind == BinaryKind::Mod && rest != 0 && is_negative(rest) != is_negative(b) ? rest + b : rest;
}

/// Inlined, so that a constant kind leaves only its own formula. Division and shifts need a 64-bit `T`.
template <class T>
[[gnu::always_inline]] inline T combine(BinaryKind kind, T a, T b) {
  switch (kind) {
    case BinaryKind::Add: return wrapping_add(a, b);
    case BinaryKind::Sub: return wrapping_sub(a, b);
    case BinaryKind::Mul: return wrapping_mul(a, b);
    case BinaryKind::Min: return min_or_nan(a, b);
    case BinaryKind::Max: return max_or_nan(a, b);
    case BinaryKind::PRelu: return is_negative(a) ? wrapping_mul(a, b) : a;
    case BinaryKind::Equal: return a == b;
    case BinaryKind::Less: return a < b;
    case BinaryKind::LessEqual: return a <= b;
    case BinaryKind::Greater: return a > b;
    case BinaryKind::GreaterEqual: return a >= b;
    default: return combine_by_type(kind, a, b);
  }
}

}  // namespace plumb
