#include "runtime/ops/indexing.h"

#include <algorithm>

#include "runtime/ops/compute_types.h"
#include "runtime/ops/picks.h"
#include "runtime/ops/shape_rules.h"
#include "runtime/ops/strided.h"

namespace plumb {
namespace {

Ints locate(const Picks& picks, const Tensor& indices) {
  Ints offsets = to_ints(indices);
  offsets.resize(std::max<int64_t>(std::ssize(offsets), picks.count()));
  picks.locate(offsets.data());
  offsets.resize(picks.count());
  return offsets;
}

void gather(const Tensor& data, const Picks& picks, const Tensor& indices, Tensor& out) {
  const size_t size = size_of(data.dtype());
  std::byte* to = out.bytes();
  for (const int64_t offset : locate(picks, indices)) {
    to = std::copy_n(data.bytes() + offset * size, picks.length() * size, to);
  }
}

void scatter(const Inputs& in, const Picks& picks, ScatterMode mode, Tensor& out) {
  const Tensor& data = in[0];
  const Tensor& updates = in[2];
  const Ints offsets = locate(picks, in[1]);
  if (mode == ScatterMode::Replace) {
    const size_t size = size_of(data.dtype());
    const size_t slice_bytes = picks.length() * size;
    std::copy_n(data.bytes(), data.byte_size(), out.bytes());
    for (size_t i = 0; i < offsets.size(); ++i) {
      std::copy_n(updates.bytes() + i * slice_bytes, slice_bytes, out.bytes() + offsets[i] * size);
    }
    return;
  }
  with_compute_type(data.dtype(), [&]<class T>(T) {
    ComputeBuffer<T> y(data);
    update_slices(mode, offsets, picks.length(), ComputeValues<T>(updates).data(), y.data());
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
  gather(in[0], Picks::elements(in[0].shape(), in[1].shape(), axis), in[1], out[0]);
}

void GatherNd::fields(FieldVisitor& visit) { visit("batch_dims", batch_dims); }

Types GatherNd::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  return one_output(in[0].dtype, picked_slices_shape(in, batch_dims));
}

void GatherNd::reference(const Inputs& in, Outputs out) const {
  gather(in[0], Picks::slices(in[0].shape(), in[1].shape(), batch_dims), in[1], out[0]);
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
  scatter(in, Picks::elements(in[0].shape(), in[1].shape(), axis), mode, out[0]);
}

void ScatterNd::fields(FieldVisitor& visit) { visit("mode", mode); }

Types ScatterNd::infer(const Operands& in) const {
  expect_inputs(in, 3, 3);
  return scattered_type(in, picked_slices_shape(in, 0));
}

void ScatterNd::reference(const Inputs& in, Outputs out) const {
  scatter(in, Picks::slices(in[0].shape(), in[1].shape(), 0), mode, out[0]);
}

}  // namespace plumb
