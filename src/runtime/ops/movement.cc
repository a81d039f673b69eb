#include "runtime/ops/movement.h"

#include <algorithm>

#include "runtime/ops/compute_types.h"
#include "runtime/ops/shape_rules.h"
#include "runtime/ops/strided.h"

namespace plumb {
namespace {

Ints ints_or_empty(const Inputs& in, size_t i) { return in.has(i) ? to_ints(in[i]) : Ints{}; }

/// An empty list if the input is left out, and nothing if its elements are not known.
std::optional<Ints> optional_list(const Operands& in, size_t i) { return in.has(i) ? in.ints(i) : Ints{}; }

SliceAxis slice_axis(int64_t extent, int64_t start, int64_t end, int64_t step) {
  require(step != 0, "a slice cannot have a step of 0");
  if (extent <= 0) return {0, 1, extent};
  const auto clamped = [&](int64_t index, int64_t low, int64_t high) {
    return std::clamp(index < 0 ? index + extent : index, low, high);
  };
  start = clamped(start, 0, step > 0 ? extent : extent - 1);
  end = step > 0 ? clamped(end, 0, extent) : clamped(end, -1, extent - 1);
  if (step > 0 ? end <= start : end >= start) return {};
  const int64_t count = (end - start - (step > 0 ? 1 : -1)) / step + 1;
  // A step that is never taken may be large enough to overflow a stride.
  return {start, count == 1 ? 1 : step, count};
}

/// `shape` with the extents of `axes` unknown, or all of them if the axes are not known.
Shape forget_extents(Shape shape, const std::optional<Ints>& axes) {
  const AxisSet changed = axes ? distinct_axis_set(*axes, std::ssize(shape)) : AxisSet().set();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (changed[axis]) shape[axis] = unknown_dim;
  }
  return shape;
}

/// Calls `copy(offset in the whole, part, offset in the part, size)`, in bytes, for each block of each part in turn.
template <class Copy>
void for_each_block(const Tensor& whole, int64_t axis, std::span<const Tensor> parts, const Copy& copy) {
  const auto blocks = static_cast<size_t>(extent_product(whole.shape(), 0, normalize_axis(axis, whole.rank())));
  size_t start = 0;
  for (size_t part = 0; part < parts.size(); ++part) {
    if (parts[part].size() == 0) continue;
    const size_t size = parts[part].byte_size() / blocks;
    const size_t stride = whole.byte_size() / blocks;
    for (size_t block = 0; block < blocks; ++block) copy(start + block * stride, part, block * size, size);
    start += size;
  }
}

/// The extents of the parts of a Split.
Ints split_sizes(const Operands& in, int64_t extent, int64_t count) {
  if (in.has(1)) {
    same_extent(list_length(in, 1), count, "the numbers of sizes and of outputs");
    std::optional<Ints> sizes = in.ints(1);
    if (!sizes) return Ints(count, unknown_dim);
    int64_t total = 0;
    for (const int64_t size : *sizes) total = checked_add(total, size);
    require(is_static(*sizes) && extents_fit(total, extent), "cannot split an extent of {} into {}", extent, *sizes);
    return *std::move(sizes);
  }
  if (extent == unknown_dim) return Ints(count, unknown_dim);
  Ints sizes(count, checked_add(extent, count - 1) / count);
  sizes.back() = extent - sizes.front() * (count - 1);
  require(sizes.back() >= 0, "cannot split an extent of {} into {} equal parts", extent, count);
  return sizes;
}

int64_t floor_mod(int64_t value, int64_t period) { return (value % period + period) % period; }

/// How much of an axis negative amounts leave.
int64_t extent_after_cropping(int64_t extent, int64_t before, int64_t after) {
  return checked_add(extent + std::min<int64_t>(before, 0), std::min<int64_t>(after, 0));
}

}  // namespace

Ints Transpose::resolve(int rank) const {
  if (permutation.empty()) {
    Ints reversed = identity_permutation(rank);
    std::reverse(reversed.begin(), reversed.end());
    return reversed;
  }
  require(std::ssize(permutation) == rank && is_static(permutation) &&
              axis_set(permutation, rank).count() == permutation.size(),
          "{} is not a permutation of {} axes", permutation, rank);
  return permutation;
}

void Transpose::fields(FieldVisitor& visit) { visit("permutation", permutation); }

Types Transpose::infer(const Operands& in) const {
  expect_inputs(in, 1, 1);
  const Type& x = in[0];
  if (x.shape) return one_output(x.dtype, permute(*x.shape, resolve(x.rank())));
  if (permutation.empty()) return one_output(x.dtype, std::nullopt);
  return one_output_of_rank(x.dtype, std::ssize(resolve(static_cast<int>(permutation.size()))));
}

void Transpose::reference(const Inputs& in, Outputs out) const {
  const Tensor& x = in[0];
  copy_view(x.bytes(), out[0].shape(), permute(contiguous_strides(x.shape()), resolve(x.rank())), out[0]);
}

std::vector<SliceAxis> Slice::resolve(const Shape& shape, const Ints& starts, const Ints& ends, const Ints& axes,
                                      const Ints& steps) {
  const size_t count = starts.size();
  require(ends.size() == count && (axes.empty() || axes.size() == count) && (steps.empty() || steps.size() == count),
          "the starts {}, ends {}, axes {} and steps {} differ in length", starts, ends, axes, steps);
  distinct_axis_set(axes, std::ssize(shape));
  std::vector<SliceAxis> result(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) result[axis].count = shape[axis];
  for (size_t i = 0; i < count; ++i) {
    const int axis = normalize_axis(axes.empty() ? static_cast<int64_t>(i) : axes[i], std::ssize(shape));
    result[axis] = slice_axis(shape[axis], starts[i], ends[i], steps.empty() ? 1 : steps[i]);
  }
  return result;
}

Types Slice::infer(const Operands& in) const {
  expect_inputs(in, 3, 5);
  const Type& x = in[0];
  int64_t count = unknown_dim;
  for (size_t i = 1; i < 5; ++i) {
    if (in.has(i)) count = same_extent(count, list_length(in, i), "the lengths of the starts, ends, axes and steps");
  }
  if (!x.shape) return one_output(x.dtype, std::nullopt);
  require(count <= x.rank(), "cannot slice {} axes of {}", count, x);

  const std::optional<Ints> starts = in.ints(1);
  const std::optional<Ints> ends = in.ints(2);
  const std::optional<Ints> steps = optional_list(in, 4);
  std::optional<Ints> axes = in.has(3) ? in.ints(3) : std::nullopt;
  if (!in.has(3) && count != unknown_dim) axes = identity_permutation(static_cast<int>(count));
  if (!starts || !ends || !axes || !steps) return one_output(x.dtype, forget_extents(*x.shape, axes));

  const std::vector<SliceAxis> slices = resolve(*x.shape, *starts, *ends, *axes, *steps);
  Shape shape(slices.size());
  for (size_t axis = 0; axis < slices.size(); ++axis) shape[axis] = slices[axis].count;
  return one_output(x.dtype, std::move(shape));
}

void Slice::reference(const Inputs& in, Outputs out) const {
  const Tensor& x = in[0];
  const std::vector<SliceAxis> slices =
      resolve(x.shape(), to_ints(in[1]), to_ints(in[2]), ints_or_empty(in, 3), ints_or_empty(in, 4));
  Ints view = contiguous_strides(x.shape());
  int64_t first = 0;
  for (size_t axis = 0; axis < slices.size(); ++axis) {
    first += slices[axis].start * view[axis];
    view[axis] *= slices[axis].step;
  }
  copy_view(x.bytes() + first * size_of(x.dtype()), out[0].shape(), view, out[0]);
}

void Concat::fields(FieldVisitor& visit) { visit("axis", axis); }

Types Concat::infer(const Operands& in) const {
  const DType dtype = in[0].dtype;
  std::optional<Shape> shape;
  int64_t total = 0;
  for (size_t i = 0; i < in.size(); ++i) {
    const Type& part = in[i];
    expect_dtype(in, i, dtype);
    total = add_extents(total, part.dim(axis));
    if (!part.shape) continue;
    if (!shape) shape = part.shape;
    require(part.shape->size() == shape->size(), "input {} is {}, but others have rank {}", i, part, shape->size());
    const int joined = normalize_axis(axis, part.rank());
    for (int other = 0; other < part.rank(); ++other) {
      int64_t& extent = (*shape)[other];
      const int64_t own = (*part.shape)[other];
      require(other == joined || extents_fit(extent, own), "input {} is {}, but others have {} along axis {}", i, part,
              extent, other);
      extent = std::max(extent, own);
    }
  }
  if (shape) (*shape)[normalize_axis(axis, std::ssize(*shape))] = total;
  return one_output(dtype, std::move(shape));
}

void Concat::reference(const Inputs& in, Outputs out) const {
  for_each_block(out[0], axis, in.all(), [&](size_t in_whole, size_t part, size_t in_part, size_t size) {
    std::copy_n(in[part].bytes() + in_part, size, out[0].bytes() + in_whole);
  });
}

void Split::fields(FieldVisitor& visit) {
  visit("axis", axis);
  visit("count", count);
}

Types Split::infer(const Operands& in) const {
  constexpr int64_t most_parts = 1 << 16;
  expect_inputs(in, 1, 2);
  require(1 <= count && count <= most_parts, "a split must have 1 to {} parts, but has {}", most_parts, count);
  const Type& x = in[0];
  const Ints sizes = split_sizes(in, x.dim(axis), count);
  Types types(count, x);
  for (int64_t i = 0; x.shape && i < count; ++i) (*types[i].shape)[normalize_axis(axis, x.rank())] = sizes[i];
  return types;
}

void Split::reference(const Inputs& in, Outputs out) const {
  for_each_block(in[0], axis, out, [&](size_t in_whole, size_t part, size_t in_part, size_t size) {
    std::copy_n(in[0].bytes() + in_whole, size, out[part].bytes() + in_part);
  });
}

Types Expand::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  return one_output(in[0].dtype, broadcast_if_ranked(in[0].shape, listed_shape(in, 1)));
}

void Expand::reference(const Inputs& in, Outputs out) const {
  copy_view(in[0].bytes(), out[0].shape(), broadcast_view(in[0].shape(), out[0].rank()), out[0]);
}

Types Tile::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  const std::optional<Shape> repeats = listed_shape(in, 1);
  if (!repeats) return one_output_of_rank(in[0].dtype, in[0].rank());
  Shape shape = shape_of_rank(in, 0, static_cast<int>(repeats->size()));
  std::transform(shape.begin(), shape.end(), repeats->begin(), shape.begin(), multiply_extents);
  return one_output(in[0].dtype, std::move(shape));
}

void Tile::reference(const Inputs& in, Outputs out) const {
  const Tensor& x = in[0];
  const Ints repeats = to_ints(in[1]);
  const Ints strides = contiguous_strides(x.shape());
  Shape walk;
  Ints view;
  for (int axis = 0; axis < x.rank(); ++axis) {
    walk.insert(walk.end(), {repeats[axis], x.dim(axis)});
    view.insert(view.end(), {0, strides[axis]});
  }
  copy_view(x.bytes(), walk, view, out[0]);
}

std::span<const std::string_view> enum_names(PadMode) {
  static constexpr auto names = std::to_array<std::string_view>({"constant", "reflect", "edge", "wrap"});
  return names;
}

Ints Pad::resolve(int rank, const Ints& pads, const Ints& axes) {
  const size_t count = axes.empty() ? rank : axes.size();
  require(pads.size() == 2 * count, "the pads {} must have two entries for each of {} axes", pads, count);
  if (axes.empty()) return pads;
  distinct_axis_set(axes, rank);
  Ints all(2 * static_cast<size_t>(rank));
  for (size_t i = 0; i < count; ++i) {
    const int axis = normalize_axis(axes[i], rank);
    all[axis] = pads[i];
    all[rank + axis] = pads[count + i];
  }
  return all;
}

Ints Pad::source_indices(int64_t extent, int64_t before, int64_t after) const {
  // Cropping comes first, so the other modes repeat only what it keeps.
  const int64_t first = std::max<int64_t>(-before, 0);
  const int64_t kept = extent_after_cropping(extent, before, after);
  const auto source = [&](int64_t offset) -> int64_t {
    if (0 <= offset && offset < kept) return first + offset;
    if (mode == PadMode::Constant || kept <= 0) return -1;
    if (mode == PadMode::Edge || kept == 1) return offset < 0 ? first : first + kept - 1;
    if (mode == PadMode::Wrap) return first + floor_mod(offset, kept);
    const int64_t phase = floor_mod(offset, 2 * (kept - 1));
    return first + std::min(phase, 2 * (kept - 1) - phase);
  };
  Ints indices(extent + before + after);
  for (int64_t i = 0; i < std::ssize(indices); ++i) indices[i] = source(i - std::max<int64_t>(before, 0));
  return indices;
}

void Pad::fields(FieldVisitor& visit) { visit("mode", mode); }

Types Pad::infer(const Operands& in) const {
  expect_inputs(in, 2, 4);
  const Type& x = in[0];
  expect_dtype(in, 2, x.dtype);
  expect_single(in, 2);
  const int64_t amounts = list_length(in, 1);
  if (in.has(3)) list_length(in, 3);
  if (!x.shape) return one_output_of_rank(x.dtype, in.has(3) || amounts == unknown_dim ? -1 : amounts / 2);
  const std::optional<Ints> pads = in.ints(1);
  const std::optional<Ints> axes = optional_list(in, 3);
  if (!pads || !axes)
    return one_output(x.dtype, forget_extents(*x.shape, axes && !axes->empty() ? axes : std::nullopt));

  const Ints all = resolve(x.rank(), *pads, *axes);
  Shape shape = *x.shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t before = all[axis];
    const int64_t after = all[x.rank() + axis];
    require(std::min(before, after) >= -limits::memory_bytes, "the pads {} crop more than any tensor has", *pads);
    if (shape[axis] == unknown_dim) continue;
    const int64_t kept = extent_after_cropping(shape[axis], before, after);
    shape[axis] = checked_add(checked_add(shape[axis], before), after);
    require(shape[axis] >= 0, "the pads {} crop more than {} has", *pads, x);
    require(mode == PadMode::Constant || kept > 0 || shape[axis] == 0, "the pads {} leave nothing of {} to repeat",
            *pads, x);
  }
  return one_output(x.dtype, std::move(shape));
}

void Pad::reference(const Inputs& in, Outputs out) const {
  Tensor x = in[0];
  const Ints all = resolve(x.rank(), to_ints(in[1]), ints_or_empty(in, 3));
  const Tensor fill = in.has(2) ? in[2] : Tensor::zeros(x.dtype(), {});
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t before = all[axis];
    const int64_t after = all[x.rank() + axis];
    if (before != 0 || after != 0) x = taken_slices(x, axis, source_indices(x.dim(axis), before, after), fill.bytes());
  }
  std::copy_n(x.bytes(), x.byte_size(), out[0].bytes());
}

}  // namespace plumb
