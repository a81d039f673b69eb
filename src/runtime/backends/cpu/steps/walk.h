#pragma once

#include <algorithm>
#include <vector>

#include "runtime/backends/cpu/context.h"

namespace plumb::cpu {

/// Visits views of one shape together, in blocks of rows and columns. Axes are put in the memory order of the first
/// view and merged wherever all views allow, so that the rows are as long as they can be.
class Walk {
 public:
  struct Block {
    int64_t plane = 0;
    int64_t row = 0;
    int64_t column = 0;
    Extent extent;
  };

  /// Blocks hold about `block_size` elements.
  Walk(const std::vector<View>& views, int64_t block_size);

  /// Makes the rows run along the axis on which `view` is contiguous, if there is one, for a transposing copy.
  void take_rows_from(size_t view, int64_t block_size);

  /// Where the two innermost axes hold only a few elements, takes the two longest axes instead.
  void avoid_tiny_blocks(int64_t block_size);

  int64_t blocks() const { return planes_ * row_blocks_ * column_blocks_; }
  int64_t columns() const { return extents_.back(); }
  int64_t column_stride(size_t view) const { return stride(view, rank() - 1); }
  int64_t row_stride(size_t view) const { return stride(view, rank() - 2); }

  Block block(int64_t index) const {
    const int64_t row = index / column_blocks_ % row_blocks_ * block_.rows;
    const int64_t column = index % column_blocks_ * block_.columns;
    return {index / (column_blocks_ * row_blocks_),
            row,
            column,
            {std::min(block_.rows, extents_[rank() - 2] - row), std::min(block_.columns, columns() - column)}};
  }

  /// Of a block's first element in one view, in elements.
  int64_t offset(size_t view, const Block& block) const {
    int64_t offset = block.row * row_stride(view) + block.column * column_stride(view);
    int64_t plane = block.plane;
    for (size_t axis = rank() - 2; axis-- > 0; plane /= extents_[axis])
      offset += plane % extents_[axis] * stride(view, axis);
    return offset;
  }

 private:
  size_t rank() const { return extents_.size(); }
  int64_t stride(size_t view, size_t axis) const { return strides_[axis * views_ + view]; }
  void swap_axes(size_t a, size_t b);
  void cut(Extent block);

  size_t views_;
  Ints extents_;  ///< At least two.
  Ints strides_;  ///< [axis][view]
  Extent block_;
  int64_t planes_ = 1;
  int64_t row_blocks_ = 1;
  int64_t column_blocks_ = 1;
};

}  // namespace plumb::cpu
