#include "backends/cpu/steps/walk.h"

namespace plumb::cpu {

Walk::Walk(const std::vector<View>& views, int64_t block_size) : views_(views.size()) {
  const View& first = views.front();
  for (const int64_t axis : first.memory_order()) {
    const int64_t extent = first.shape[axis];
    if (extent == 1) continue;
    bool merges = rank() > 0;
    for (size_t view = 0; view < views_ && merges; ++view) {
      merges = stride(view, rank() - 1) == views[view].strides[axis] * extent;
    }
    if (merges) {
      extents_.back() *= extent;
      strides_.resize(strides_.size() - views_);
    } else {
      extents_.push_back(extent);
    }
    for (const View& view : views) strides_.push_back(view.strides[axis]);
  }
  while (rank() < 2) {
    strides_.insert(strides_.begin(), views_, rank() == 0 ? 1 : 0);
    extents_.insert(extents_.begin(), 1);
  }
  const int64_t block_columns = std::clamp<int64_t>(columns(), 1, block_size);
  cut({block_size / block_columns, block_columns});
}

void Walk::take_rows_from(size_t view, int64_t block_size) {
  const size_t rows = rank() - 2;
  for (size_t axis = 0; axis < rows && stride(view, rows) != 1; ++axis) {
    if (stride(view, axis) != 1) continue;
    std::swap(extents_[axis], extents_[rows]);
    std::swap_ranges(&strides_[axis * views_], &strides_[(axis + 1) * views_], &strides_[rows * views_]);
  }
  constexpr int64_t side = 64;
  const int64_t block_columns =
      std::clamp<int64_t>(columns(), 1, block_size / std::clamp<int64_t>(extents_[rows], 1, side));
  cut({block_size / block_columns, block_columns});
}

void Walk::cut(Extent block) {
  block_ = block;
  planes_ = element_count({extents_.begin(), extents_.end() - 2});
  row_blocks_ = ceil_div(extents_[rank() - 2], block.rows);
  column_blocks_ = ceil_div(columns(), block.columns);
}

}  // namespace plumb::cpu
