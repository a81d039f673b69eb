#pragma once

#include <cstdint>

namespace plumb {

/// The numbers are stored in `.plumb` files and never change.
enum class WeightElement : uint8_t { Float32, Float16, BFloat16, Int8, Int4 };

/// How a matrix of weights lies in panels of 16 outputs. A panel of floats is [depth][16]. One of integers is a list of
/// blocks, each of which has:
/// - 16 scales;
/// - 16 zero points of one byte, if there are any;
/// - the codes, as [block / 4][16][4] of int8, or as [block / 8][16][4] of bytes whose upper halves lie 4 deeper.
///
/// A weight is (code - zero point) * scale. Codes of 4 bits run from 0 to 15, and their usual zero point is 8.
struct WeightFormat {
  WeightElement element = WeightElement::Float32;
  WeightElement scale = WeightElement::Float16;
  bool has_zero_points = false;
  /// Whether the constant is [outputs, depth], as a table is, and not [depth, outputs]. The panels are the same.
  bool is_transposed = false;
  int32_t block = 0;  ///< A multiple of 16, for integers.

  bool operator==(const WeightFormat&) const = default;
};

}  // namespace plumb
