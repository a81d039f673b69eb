#include "runtime/backends/cpu/steps/walk.h"
#include <algorithm>
#include <span>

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
    if (stride(view, axis) == 1) swap_axes(axis, rows);
  }
  constexpr int64_t side = 64;
  const int64_t block_columns =
      std::clamp<int64_t>(columns(), 1, block_size / std::clamp<int64_t>(extents_[rows], 1, side));
  cut({block_size / block_columns, block_columns});
}

void Walk::avoid_tiny_blocks(int64_t block_size) {
  const size_t rows = rank() - 2;
  const bool is_contiguous =
      std::ranges::all_of(std::span(strides_).last(views_), [](int64_t step) { return step == 1; });
  if (is_contiguous && columns() >= 8 && extents_[rows] < 8 && extents_[rows] * columns() < 256) {
    swap_axes(std::max_element(extents_.data(), &extents_[rows] + 1) - extents_.data(), rows);
    return cut({std::max<int64_t>(block_size / columns(), 1), columns()});
  }
  if (columns() >= 8 || (columns() >= 3 && extents_[rank() - 2] >= 8)) return;
  for (const size_t place : {rank() - 1, rank() - 2}) {
    swap_axes(std::max_element(extents_.data(), extents_.data() + place + 1) - extents_.data(), place);
  }
  const int64_t block_columns = std::clamp<int64_t>(columns(), 1, 256);
  cut({block_size / block_columns, block_columns});
}

void Walk::swap_axes(size_t a, size_t b) {
  std::swap(extents_[a], extents_[b]);
  for (size_t view = 0; view < views_; ++view) std::swap(strides_[a * views_ + view], strides_[b * views_ + view]);
}

void Walk::cut(Extent block) {
  block_ = block;
  planes_ = element_count({extents_.begin(), extents_.end() - 2});
  row_blocks_ = ceil_div(extents_[rank() - 2], block.rows);
  column_blocks_ = ceil_div(columns(), block.columns);
}

}  // namespace plumb::cpu
