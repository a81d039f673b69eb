#include "runtime/ops/strided.h"

#include <algorithm>
#include <cstring>

#include "runtime/ops/compute_types.h"
#include "runtime/ops/shape_rules.h"

namespace plumb {
namespace {

struct WalkAxis {
  int64_t extent = 1;
  std::array<int64_t, 3> step{};
  int64_t index = 0;
};

/// The axes of a walk, innermost first, with neighbours merged where every view allows it.
std::vector<WalkAxis> merge_axes(const Shape& shape, const std::vector<Ints>& views) {
  std::vector<WalkAxis> axes;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    WalkAxis next{shape[axis]};
    bool continues = !axes.empty();
    for (size_t v = 0; v < views.size(); ++v) {
      next.step[v] = views[v][axis];
      continues = continues && next.step[v] == axes.back().step[v] * axes.back().extent;
    }
    if (continues) {
      axes.back().extent *= next.extent;
    } else {
      axes.push_back(next);
    }
  }
  if (axes.empty()) axes.emplace_back();
  return axes;
}

/// Moves `offset` to the start of the next row.
void next_row(std::vector<WalkAxis>& axes, std::array<int64_t, 3>& offset) {
  for (size_t a = 1; a < axes.size(); ++a) {
    WalkAxis& axis = axes[a];
    const bool wraps = axis.index + 1 == axis.extent;
    const int64_t moved = wraps ? -axis.index : 1;
    axis.index += moved;
    for (size_t v = 0; v < offset.size(); ++v) offset[v] += moved * axis.step[v];
    if (!wraps) return;
  }
}

template <int64_t Size>
void copy_spaced(const std::byte* from, int64_t step, int64_t count, std::byte* to) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * Size, from + i * step * Size, Size);
}

void copy_run(const std::byte* from, int64_t step, int64_t count, int64_t size, std::byte* to) {
  if (step == 1 && count > 1) {
    std::memcpy(to, from, count * size);
    return;
  }
  switch (size) {
    case 1: return copy_spaced<1>(from, step, count, to);
    case 2: return copy_spaced<2>(from, step, count, to);
    case 4: return copy_spaced<4>(from, step, count, to);
    default: return copy_spaced<8>(from, step, count, to);
  }
}

}  // namespace

void for_each_run(const Shape& shape, const std::vector<Ints>& views,
                  const std::function<void(const StridedRun&)>& visit) {
  const int64_t total = element_count(shape);
  if (total == 0) return;
  std::vector<WalkAxis> axes = merge_axes(shape, views);
  const WalkAxis& row = axes.front();
  std::array<int64_t, 3> row_offset{};
  StridedRun run{.step = row.step};
  for (; run.position < total; next_row(axes, row_offset)) {
    for (int64_t done = 0; done < row.extent; done += run.count, run.position += run.count) {
      run.count = std::min(StridedRun::longest, row.extent - done);
      for (size_t v = 0; v < views.size(); ++v) run.offset[v] = row_offset[v] + done * row.step[v];
      visit(run);
    }
  }
}

Ints broadcast_view(const Shape& shape, int rank) {
  Ints view = contiguous_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) view[axis] = 0;
  }
  view.insert(view.begin(), rank - shape.size(), 0);
  return view;
}

void copy_view(const std::byte* source, const Shape& shape, const Ints& view, Tensor& out) {
  const auto size = static_cast<int64_t>(size_of(out.dtype()));
  for_each_run(shape, {view}, [&](const StridedRun& run) {
    copy_run(source + run.offset[0] * size, run.step[0], run.count, size, out.bytes() + run.position * size);
  });
}

Tensor permuted(const Tensor& x, const Ints& permutation) {
  if (std::is_sorted(permutation.begin(), permutation.end())) return x;
  Tensor y = Tensor::uninitialized(x.dtype(), permute(x.shape(), permutation));
  copy_view(x.bytes(), y.shape(), permute(contiguous_strides(x.shape()), permutation), y);
  return y;
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  Tensor y = Tensor::uninitialized(x.dtype(), shape);
  copy_view(x.bytes(), shape, broadcast_view(x.shape(), y.rank()), y);
  return y;
}

void take_slices(const Tensor& x, int axis, const Ints& indices, Tensor& out, const std::byte* fill) {
  if (out.size() == 0) return;
  const auto size = static_cast<int64_t>(size_of(x.dtype()));
  const int64_t outer = extent_product(x.shape(), 0, axis);
  const int64_t extent = x.dim(axis);
  const int64_t inner = extent_product(x.shape(), axis + 1, x.rank());
  std::byte* to = out.bytes();
  for (int64_t block = 0; block < outer; ++block) {
    for (const int64_t index : indices) {
      if (index < 0) {
        copy_run(fill, 0, inner, size, to);
      } else {
        copy_run(x.bytes() + (block * extent + index) * inner * size, 1, inner, size, to);
      }
      to += inner * size;
    }
  }
}

Tensor taken_slices(const Tensor& x, int axis, const Ints& indices, const std::byte* fill) {
  Shape shape = x.shape();
  shape[axis] = std::ssize(indices);
  Tensor y = Tensor::uninitialized(x.dtype(), std::move(shape));
  take_slices(x, axis, indices, y, fill);
  return y;
}

AxisLines::AxisLines(const Shape& shape, const Ints& axes)
    : permutation_(identity_permutation(static_cast<int>(shape.size()))) {
  const AxisSet chosen = axis_set(axes, std::ssize(shape));
  std::stable_partition(permutation_.begin(), permutation_.end(), [&](int64_t axis) { return !chosen[axis]; });
  for (size_t axis = 0; axis < shape.size(); ++axis) (chosen[axis] ? length_ : count_) *= shape[axis];
}

void AxisLines::scatter(const Tensor& lines, Tensor& out) const {
  store_result(permuted(lines.reshaped(permute(out.shape(), permutation_)), inverse_permutation(permutation_)), out);
}

}  // namespace plumb
