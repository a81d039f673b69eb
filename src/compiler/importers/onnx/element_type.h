#pragma once

#include <optional>
#include <string_view>

#include "plumb/tensor.h"

namespace plumb::onnx {

/// One of ONNX's element types.
struct ElementType {
  std::string_view name;
  std::optional<DType> dtype;  ///< Absent if Plumb cannot hold the values.
  /// For the 2- and 4-bit integers, which Plumb holds widened to a byte: their true width. Otherwise 0.
  int narrow_bits = 0;

  bool is_native() const { return dtype && narrow_bits == 0; }
};

/// Of a code in TensorProto.DataType.
ElementType element_type(int64_t code);
/// Throws `Unsupported` for a type that Plumb lacks.
DType native_dtype(int64_t code);

}  // namespace plumb::onnx
