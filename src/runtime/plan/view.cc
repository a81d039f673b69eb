#include "runtime/plan/view.h"

#include <algorithm>
#include <cstdlib>

namespace plumb {

bool View::fits(Fit fit) const {
  if (fit == Fit::Any || shape.empty()) return true;
  if (shape.back() > 1 && strides.back() != 1) return false;
  if (fit == Fit::Inner) return true;
  int64_t expected = fit == Fit::Dense ? shape.back() : row_stride();
  for (int axis = rank() - 2; axis >= 0; --axis) {
    if (shape[axis] > 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

int64_t View::row_stride() const {
  for (int axis = rank() - 2; axis >= 0; --axis) {
    if (shape[axis] > 1) return strides[axis];
  }
  return columns();
}

Ints View::memory_order() const {
  Ints order = identity_permutation(rank());
  const auto steps = [&](int64_t axis) { return shape[axis] > 1 && strides[axis] != 0; };
  for (int i = 0; i < rank(); ++i) {
    for (int j = i + 1; j < rank() && steps(order[i]); ++j) {
      if (steps(order[j]) && std::abs(strides[order[j]]) > std::abs(strides[order[i]])) std::swap(order[i], order[j]);
    }
  }
  return order;
}

bool View::same_elements(const View& other) const {
  if (start != other.start || shape != other.shape) return false;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != other.strides[axis]) return false;
  }
  return true;
}

View View::permuted(const Ints& permutation) const {
  return {start, dtype, permute(shape, permutation), permute(strides, permutation)};
}

View View::sliced(int axis, int64_t first, int64_t count, int64_t step) const {
  View part = *this;
  part.start.offset += first * strides[axis] * static_cast<int64_t>(size_of(dtype));
  part.shape[axis] = count;
  if (count > 1) part.strides[axis] *= step;
  return part;
}

View View::broadcast(const Shape& to) const {
  View spread{start, dtype, to, Ints(to.size())};
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] != 1) spread.strides[to.size() - shape.size() + axis] = strides[axis];
  }
  return spread;
}

std::optional<View> View::reshaped(const Shape& to) const {
  View result{start, dtype, to, Ints(to.size(), 1)};
  if (size() == 0) return result;
  // From the innermost axis out, each new extent is cut from a run of old axes that step evenly.
  int old_axis = rank() - 1;
  int64_t run_left = 1;
  int64_t stride = 1;
  for (int axis = result.rank() - 1; axis >= 0; --axis) {
    while (run_left % to[axis] != 0) {
      if (shape[old_axis] > 1) {
        if (run_left == 1) stride = strides[old_axis];
        if (strides[old_axis] != stride * run_left) return std::nullopt;
        run_left *= shape[old_axis];
      }
      --old_axis;
    }
    result.strides[axis] = stride;
    stride *= to[axis];
    run_left /= to[axis];
  }
  return result;
}

Ints View::leading_offsets(int axes) const {
  Ints offsets = {0};
  for (int axis = axes - 1; axis >= 0; --axis) {
    const size_t inner = offsets.size();
    offsets.resize(inner * shape[axis]);
    for (size_t i = inner; i < offsets.size(); ++i) offsets[i] = offsets[i - inner] + strides[axis];
  }
  return offsets;
}

}  // namespace plumb
