#include "runtime/core/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace plumb {
namespace {

constexpr std::array<std::string_view, dtype_count> names = {"float32", "float16", "bfloat16", "float64", "int8",
                                                             "int16",   "int32",   "int64",    "uint8",   "uint16",
                                                             "uint32",  "uint64",  "bool"};
constexpr std::array<uint8_t, dtype_count> sizes = {4, 2, 2, 8, 1, 2, 4, 8, 1, 2, 4, 8, 1};

/// Rounds a double once, straight to a 16-bit format; going through float32 would round twice.
template <int MantissaBits>
uint16_t narrow(double value) {
  constexpr int bias = (1 << (14 - MantissaBits)) - 1;
  constexpr uint64_t infinity = uint64_t{2 * bias + 1} << MantissaBits;
  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t sign = (bits >> 48) & 0x8000;
  if (std::isnan(value)) return static_cast<uint16_t>(sign | infinity | (1U << (MantissaBits - 1)));
  const int exponent = static_cast<int>((bits >> 52) & 0x7ff) - 1023 + bias;
  const int dropped = 52 - MantissaBits + std::max(1 - exponent, 0);
  if (dropped > 54) return static_cast<uint16_t>(sign);
  const uint64_t mantissa = (bits & ((uint64_t{1} << 52) - 1)) | (uint64_t{1} << 52);
  const uint64_t rounded = (mantissa + (uint64_t{1} << (dropped - 1)) - 1 + ((mantissa >> dropped) & 1)) >> dropped;
  // The mantissa's leading one carries into the exponent.
  const uint64_t magnitude = (static_cast<uint64_t>(std::max(exponent - 1, 0)) << MantissaBits) + rounded;
  return static_cast<uint16_t>(sign | std::min(magnitude, infinity));
}

}  // namespace

size_t size_of(DType dtype) { return sizes.at(static_cast<size_t>(dtype)); }
std::string_view name_of(DType dtype) { return names.at(static_cast<size_t>(dtype)); }
std::span<const std::string_view> enum_names(DType) { return names; }

Half::Half(double value) : bits(narrow<10>(value)) {}

Half::operator float() const {
  const uint32_t sign = (bits & 0x8000U) << 16;
  const uint32_t magnitude = (bits & 0x7fffU) << 13;
  if ((bits & 0x7c00U) == 0x7c00U) return std::bit_cast<float>(sign | 0x7f800000U | magnitude);
  if ((bits & 0x7c00U) != 0) return std::bit_cast<float>(sign | (magnitude + (112U << 23)));
  return std::bit_cast<float>(sign | std::bit_cast<uint32_t>(static_cast<float>(bits & 0x3ffU) * 0x1p-24F));
}

BFloat16::BFloat16(double value) : bits(narrow<7>(value)) {}

BFloat16::operator float() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace plumb
