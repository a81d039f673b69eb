#pragma once

#include <string>
#include <vector>

#include "runtime/core/shape.h"

namespace plumb {

/// A way in which some runtime stores a tensor.
struct Layout {
  std::string name;  ///< Completes "it is stored ...".
  std::string fix;
  Shape shape;
  Ints strides;
  /// Index i of this axis lies at i / block * stride + i % block. Negative if no axis is packed.
  int packed_axis = -1;
  int64_t block = 1;
  int64_t size = 0;  ///< Of the whole buffer, with its padding.
  bool is_padded = false;

  /// Where the element at a row-major position is stored.
  int64_t place_of(int64_t position) const;
};

/// Up to `most` of a tensor's positions, spread over it.
Ints sample_positions(int64_t size, int64_t most);

/// The layouts other than the plain one that `count` stored elements may have. If `count` is the tensor's own size, it
/// may also be the front of a padded buffer.
std::vector<Layout> plausible_layouts(const Shape& shape, int64_t count);

}  // namespace plumb
