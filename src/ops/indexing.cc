#include "ops/indexing.h"

#include <algorithm>
#include <utility>

#include "ops/shape_rules.h"
#include "ops/strided.h"
#include "ops/wide.h"

namespace plumb {
namespace {

int64_t wrap_index(int64_t index, int64_t extent) {
  if (index < -extent || index >= extent) {
    fail(ErrorCode::InvalidArgument, "index {} is out of range for an axis of extent {}", index, extent);
  }
  return index < 0 ? index + extent : index;
}

/// Where indices point: the first element of each slice, and the elements in one.
struct Picks {
  Ints offsets;
  int64_t length = 1;
};

Picks pick_elements(const Tensor& data, const Tensor& indices, int64_t axis) {
  Ints view = contiguous_strides(data.shape());
  const int64_t stride = std::exchange(view[normalize_axis(axis, data.rank())], 0);
  const int64_t extent = data.dim(axis);
  Picks picks{to_ints(indices)};
  for_each_run(indices.shape(), {view}, [&](const StridedRun& run) {
    for (int64_t i = 0; i < run.count; ++i) {
      int64_t& pick = picks.offsets[run.position + i];
      pick = run.offset[0] + i * run.step[0] + wrap_index(pick, extent) * stride;
    }
  });
  return picks;
}

Picks pick_slices(const Tensor& data, const Tensor& indices, int64_t batch_dims) {
  const Shape& shape = data.shape();
  const int64_t depth = indices.dim(-1);
  const int64_t tuples_per_batch = extent_product(indices.shape(), batch_dims, indices.rank() - 1);
  const Widened<int64_t> tuples(indices);
  Picks picks{Ints(extent_product(indices.shape(), 0, indices.rank() - 1)),
              extent_product(shape, batch_dims + depth, shape.size())};
  for (int64_t i = 0; i < std::ssize(picks.offsets); ++i) {
    int64_t slice = i / tuples_per_batch;
    for (int64_t j = 0; j < depth; ++j) {
      slice = slice * shape[batch_dims + j] + wrap_index(tuples[i * depth + j], shape[batch_dims + j]);
    }
    picks.offsets[i] = slice * picks.length;
  }
  return picks;
}

void gather(const Tensor& data, const Picks& picks, Tensor& out) {
  const size_t size = size_of(data.dtype());
  std::byte* to = out.bytes();
  for (const int64_t offset : picks.offsets) to = std::copy_n(data.bytes() + offset * size, picks.length * size, to);
}

template <class T>
T update(ScatterMode mode, T old, T value) {
  switch (mode) {
    case ScatterMode::Add: return wrapping_add(old, value);
    case ScatterMode::Mul: return wrapping_mul(old, value);
    case ScatterMode::Max: return max_or_nan(old, value);
    case ScatterMode::Min: return min_or_nan(old, value);
    case ScatterMode::Replace: break;
  }
  return value;
}

void scatter(const Tensor& data, const Picks& picks, const Tensor& updates, ScatterMode mode, Tensor& out) {
  if (mode == ScatterMode::Replace) {
    const size_t size = size_of(data.dtype());
    const size_t slice_bytes = picks.length * size;
    std::copy_n(data.bytes(), data.byte_size(), out.bytes());
    for (size_t i = 0; i < picks.offsets.size(); ++i) {
      std::copy_n(updates.bytes() + i * slice_bytes, slice_bytes, out.bytes() + picks.offsets[i] * size);
    }
    return;
  }
  with_wide_type(data.dtype(), [&]<class T>(T) {
    WideBuffer<T> y(data);
    const Widened<T> values(updates);
    const T* value = values.data();
    for (const int64_t offset : picks.offsets) {
      for (int64_t i = offset; i < offset + picks.length; ++i) y[i] = update(mode, y[i], *value++);
    }
    store_result(y.tensor(), out);
  });
}

/// The shape of the elements that input 1 picks from input 0.
std::optional<Shape> picked_elements_shape(const Operands& in, int64_t axis) {
  expect_indices(in, 1);
  const int rank = std::max(in[0].rank(), in[1].rank());
  if (rank < 0) return std::nullopt;
  const Shape data = shape_of_rank(in, 0, rank);
  Shape indices = shape_of_rank(in, 1, rank);
  const int picked = normalize_axis(axis, rank);
  for (int other = 0; other < rank; ++other) {
    require(other == picked || data[other] == unknown_dim || indices[other] <= data[other],
            "the indices {} are larger than the data {} along axis {}", in[1], in[0], other);
  }
  return indices;
}

/// The shape of the slices that input 1 picks from input 0.
std::optional<Shape> picked_slices_shape(const Operands& in, int64_t batch_dims) {
  require(0 <= batch_dims && batch_dims < limits::rank, "batch_dims {} is out of range", batch_dims);
  expect_indices(in, 1);
  expect_min_rank(in, 1, static_cast<int>(batch_dims) + 1);
  const Type& data = in[0];
  const Type& indices = in[1];
  const int64_t depth = indices.dim(-1);
  if (!data.shape || depth == unknown_dim) return std::nullopt;
  require(depth <= data.rank() - batch_dims, "the indices {} address more axes than the data {} has", indices, data);
  Shape shape(indices.shape->begin(), indices.shape->end() - 1);
  for (int64_t axis = 0; axis < batch_dims; ++axis) {
    shape[axis] = same_extent(shape[axis], data.dim(axis), "the batch extents of the indices and the data");
  }
  shape.insert(shape.end(), data.shape->begin() + batch_dims + depth, data.shape->end());
  return shape;
}

Types scattered_type(const Operands& in, const std::optional<Shape>& picked) {
  expect_dtype(in, 2, in[0].dtype);
  if (picked) expect_type(in, 2, in[0].dtype, *picked);
  return one_output(in[0].dtype, in[0].shape);
}

}  // namespace

void Gather::fields(FieldVisitor& visit) { visit("axis", axis); }

Types Gather::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  expect_indices(in, 1);
  const Type& data = in[0];
  const Type& indices = in[1];
  if (!data.shape || !indices.shape) return one_output(data.dtype, std::nullopt);
  const auto picked = data.shape->begin() + normalize_axis(axis, data.rank());
  Shape shape(data.rank() - 1 + indices.rank());
  auto end = std::copy(data.shape->begin(), picked, shape.begin());
  end = std::copy(indices.shape->begin(), indices.shape->end(), end);
  std::copy(picked + 1, data.shape->end(), end);
  return one_output(data.dtype, std::move(shape));
}

void Gather::reference(const Inputs& in, Outputs out) const {
  const int64_t extent = in[0].dim(axis);
  Ints indices = to_ints(in[1]);
  for (int64_t& index : indices) index = wrap_index(index, extent);
  take_slices(in[0], normalize_axis(axis, in[0].rank()), indices, out[0]);
}

void GatherElements::fields(FieldVisitor& visit) { visit("axis", axis); }

Types GatherElements::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  return one_output(in[0].dtype, picked_elements_shape(in, axis));
}

void GatherElements::reference(const Inputs& in, Outputs out) const {
  gather(in[0], pick_elements(in[0], in[1], axis), out[0]);
}

void GatherNd::fields(FieldVisitor& visit) { visit("batch_dims", batch_dims); }

Types GatherNd::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  return one_output(in[0].dtype, picked_slices_shape(in, batch_dims));
}

void GatherNd::reference(const Inputs& in, Outputs out) const {
  gather(in[0], pick_slices(in[0], in[1], batch_dims), out[0]);
}

std::span<const std::string_view> enum_names(ScatterMode) {
  static constexpr auto names = std::to_array<std::string_view>({"replace", "add", "mul", "max", "min"});
  return names;
}

void ScatterElements::fields(FieldVisitor& visit) {
  visit("axis", axis);
  visit("mode", mode);
}

Types ScatterElements::infer(const Operands& in) const {
  expect_inputs(in, 3, 3);
  return scattered_type(in, picked_elements_shape(in, axis));
}

void ScatterElements::reference(const Inputs& in, Outputs out) const {
  scatter(in[0], pick_elements(in[0], in[1], axis), in[2], mode, out[0]);
}

void ScatterNd::fields(FieldVisitor& visit) { visit("mode", mode); }

Types ScatterNd::infer(const Operands& in) const {
  expect_inputs(in, 3, 3);
  return scattered_type(in, picked_slices_shape(in, 0));
}

void ScatterNd::reference(const Inputs& in, Outputs out) const {
  scatter(in[0], pick_slices(in[0], in[1], 0), in[2], mode, out[0]);
}

}  // namespace plumb
