#include "runtime/ops/picks.h"

#include "runtime/ops/shape_rules.h"

namespace plumb {

Picks Picks::elements(const Shape& data, const Shape& indices, int64_t axis) {
  Picks picks;
  picks.data_ = data;
  picks.indices_ = indices;
  picks.strides_ = contiguous_strides(data);
  picks.axis_ = normalize_axis(axis, std::ssize(data));
  picks.count_ = element_count(indices);
  return picks;
}

Picks Picks::slices(const Shape& data, const Shape& indices, int64_t batch_dims) {
  Picks picks;
  picks.data_ = data;
  picks.indices_ = indices;
  picks.by_tuples_ = true;
  picks.axis_ = batch_dims;
  picks.count_ = extent_product(indices, 0, indices.size() - 1);
  picks.length_ = extent_product(data, batch_dims + indices.back(), data.size());
  return picks;
}

void Picks::locate_elements(int64_t* indices) const {
  const int64_t last = std::ssize(indices_) - 1;
  const int64_t columns = indices_[last];
  const int64_t extent = data_[axis_];
  const int64_t stride = strides_[axis_];
  const int64_t step = axis_ == last ? 0 : 1;
  for (int64_t row = 0; row * columns < count_; ++row, indices += columns) {
    int64_t start = 0;
    for (int64_t axis = last - 1, rest = row; axis >= 0; rest /= indices_[axis--]) {
      if (axis != axis_) start += rest % indices_[axis] * strides_[axis];
    }
    for (int64_t i = 0; i < columns; ++i) indices[i] = start + i * step + wrap_index(indices[i], extent) * stride;
  }
}

void Picks::locate_slices(int64_t* indices) const {
  const int64_t depth = indices_.back();
  const int64_t tuples_per_batch = extent_product(indices_, axis_, indices_.size() - 1);
  for (int64_t i = 0; i < count_; ++i) {
    int64_t slice = axis_ == 0 ? 0 : i / tuples_per_batch;
    for (int64_t j = 0; j < depth; ++j) {
      slice = slice * data_[axis_ + j] + wrap_index(indices[i * depth + j], data_[axis_ + j]);
    }
    indices[i] = slice * length_;
  }
}

}  // namespace plumb
