#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include "plumb/tensor.h"

namespace plumb {

constexpr int dtype_count = static_cast<int>(DType::Bool) + 1;

/// NumPy's names, in the order of the enumeration.
std::span<const std::string_view> enum_names(DType);

constexpr bool is_float(DType dtype) { return dtype <= DType::Float64; }
constexpr bool is_integer(DType dtype) { return dtype >= DType::Int8 && dtype <= DType::UInt64; }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::UInt8 && dtype <= DType::UInt64; }

/// IEEE binary16, for storage. Conversion rounds to the nearest even.
struct Half {
  uint16_t bits = 0;

  Half() = default;
  explicit Half(double value);
  explicit operator float() const;
};

/// The upper half of a float32, for storage. Conversion rounds to the nearest even.
struct BFloat16 {
  uint16_t bits = 0;

  BFloat16() = default;
  explicit BFloat16(double value);
  explicit operator float() const;
};

template <>
struct DTypeOf<Half> {
  static constexpr DType value = DType::Float16;
};
template <>
struct DTypeOf<BFloat16> {
  static constexpr DType value = DType::BFloat16;
};

/// Calls `function(T{})` with the element type of `dtype`. It is compiled 13 times, so keep it small.
template <class Function>
decltype(auto) with_element_type(DType dtype, Function&& function) {
  switch (dtype) {
    case DType::Float32: return function(float{});
    case DType::Float16: return function(Half{});
    case DType::BFloat16: return function(BFloat16{});
    case DType::Float64: return function(double{});
    case DType::Int8: return function(int8_t{});
    case DType::Int16: return function(int16_t{});
    case DType::Int32: return function(int32_t{});
    case DType::Int64: return function(int64_t{});
    case DType::UInt8: return function(uint8_t{});
    case DType::UInt16: return function(uint16_t{});
    case DType::UInt32: return function(uint32_t{});
    case DType::UInt64: return function(uint64_t{});
    case DType::Bool: break;
  }
  return function(bool{});
}

}  // namespace plumb
