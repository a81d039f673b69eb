#pragma once

#include <span>

#include "runtime/core/weight_format.h"
#include "runtime/graph/type.h"

namespace plumb {

/// Where the parts of a matrix lie in the storage of its `WeightFormat`.
struct WeightPanels {
  WeightFormat format;
  int64_t depth = 0;
  int64_t outputs = 0;

  /// Throws unless the format is known and applies to such a tensor.
  static WeightPanels of(const WeightFormat& format, const Type& type);

  bool has_blocks() const { return format.element >= WeightElement::Int8; }
  int usual_zero_point() const { return format.element == WeightElement::Int4 ? 8 : 0; }
  int64_t blocks() const { return ceil_div(depth, format.block); }
  int64_t panel_bytes() const;
  /// Of uint8.
  Shape storage_shape() const;

  /// The `depth` weights of one output. It allocates nothing.
  void read(const std::byte* storage, int64_t output, float* weights) const;
  /// For a format of floats: all the weights, in the constant's own shape.
  void write_all(std::byte* storage, const float* weights) const;
  /// For a format of integers. There is a scale for each block, and a zero point if the format has them.
  void write(std::byte* storage, int64_t output, const int8_t* codes, const float* scales,
             const int8_t* zero_points) const;

  /// As float32, in the constant's own shape.
  Tensor unpack(const Tensor& storage) const;
};

/// The shortest format of floats that holds all of `values` exactly.
WeightElement narrowest_floats(std::span<const float> values);

}  // namespace plumb
