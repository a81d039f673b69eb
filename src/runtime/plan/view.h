#pragma once

#include <optional>

#include "runtime/core/shape.h"

namespace plumb {

/// A place in one of a program's buffers. The default is the null pointer.
struct Ref {
  int buffer = 0;
  int64_t offset = 0;  ///< In bytes.

  explicit operator bool() const { return buffer != 0; }
  Ref plus_floats(int64_t count) const { return {buffer, buffer == 0 ? 0 : offset + count * 4}; }
  bool operator==(const Ref&) const = default;
};

/// What a kernel asks of a view's strides.
enum class Fit {
  Any,
  Inner,  ///< The last axis is contiguous.
  Rows,   ///< That, and one stride steps through all the other axes.
  Dense,
};

/// Where a tensor's elements lie. Transposes, slices, broadcasts and most reshapes only make another view.
struct View {
  Ref start;
  DType dtype = DType::Float32;
  Shape shape;
  Ints strides;  ///< In elements; 0 along a broadcast axis, and meaningless where the extent is 1.

  static View dense(Ref start, DType dtype, const Shape& shape) {
    return {start, dtype, shape, contiguous_strides(shape)};
  }

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return element_count(shape); }
  int64_t columns() const { return shape.empty() ? 1 : shape.back(); }
  int64_t rows() const { return size() / columns(); }

  bool fits(Fit fit) const;
  /// The stride between rows of a view that fits `Fit::Rows`.
  int64_t row_stride() const;
  /// The axes from the widest stride to the narrowest. Those that take no step keep their places.
  Ints memory_order() const;
  bool same_elements(const View& other) const;

  View permuted(const Ints& permutation) const;
  View sliced(int axis, int64_t first, int64_t count, int64_t step = 1) const;
  View broadcast(const Shape& to) const;
  /// Nothing if the elements would have to move.
  std::optional<View> reshaped(const Shape& to) const;
  /// The offset of each index of the first `axes` axes, in row-major order.
  Ints leading_offsets(int axes) const;
};

}  // namespace plumb
