#include "runtime/ops/selection.h"

#include <algorithm>
#include <numeric>

#include "runtime/ops/indexing.h"
#include "runtime/ops/line_rules.h"
#include "runtime/ops/order_keys.h"
#include "runtime/ops/shape_rules.h"
#include "runtime/ops/strided.h"

namespace plumb {
namespace {

Tensor index_vector(const Ints& values) { return Tensor::from<int64_t>({std::ssize(values)}, values); }

/// The positions of slices that are equal, in order.
using EqualSlices = std::span<const int64_t>;

/// Sorts `order` by the rows of `keys`, and returns its stretches of equal rows.
std::vector<EqualSlices> group_rows(const uint64_t* keys, int64_t width, Ints& order) {
  const auto less = [&](int64_t a, int64_t b) {
    return std::lexicographical_compare(keys + a * width, keys + (a + 1) * width, keys + b * width,
                                        keys + (b + 1) * width);
  };
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), less);
  std::vector<EqualSlices> groups;
  for (auto first = order.begin(); first != order.end();) {
    const auto end = std::find_if(first, order.end(), [&](int64_t row) { return less(*first, row); });
    groups.emplace_back(first, end);
    first = end;
  }
  return groups;
}

}  // namespace

void TopK::fields(FieldVisitor& visit) {
  visit("axis", axis);
  visit("largest", largest);
}

Types TopK::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  const Type& x = in[0];
  const std::optional<int64_t> k = single_int(in, 1);
  const int64_t extent = x.dim(axis);
  if (k)
    require(*k >= 0 && (extent == unknown_dim || *k <= extent), "cannot take {} elements along axis {} of {}", *k, axis,
            x);
  Types types(2, x);
  types[1].dtype = DType::Int64;
  for (Type& type : types) {
    if (type.shape) (*type.shape)[normalize_axis(axis, x.rank())] = k.value_or(unknown_dim);
  }
  return types;
}

void TopK::reference(const Inputs& in, Outputs out) const {
  const AxisLines lines(in[0].shape(), {axis});
  const int64_t k = out[0].dim(axis);
  ComputeBuffer<int64_t> best(Shape{lines.count(), k});
  std::vector<RankedElement> ranking(lines.length());
  with_compute_type(in[0].dtype(), [&]<class T>(T) {
    const ComputeValues<T> values(lines.gather(in[0]));
    for (int64_t line = 0; line < lines.count(); ++line) {
      rank_line(*this, values.data() + line * lines.length(), k, ranking);
      for (int64_t i = 0; i < k; ++i) best[line * k + i] = ranking[i].second;
    }
  });
  lines.scatter(best.tensor(), out[1]);
  const std::array operands = {in[0], out[1]};
  GatherElements{axis}.reference(Inputs(operands), out.first(1));
}

Types NonZero::infer(const Operands& in) const {
  expect_inputs(in, 1, 1);
  return one_output(DType::Int64, Shape{in[0].shape ? in[0].rank() : unknown_dim, unknown_dim});
}

void NonZero::reference(const Inputs& in, Outputs out) const {
  const Tensor& x = in[0];
  const Tensor flags = convert(x, DType::Bool);
  const std::span<const std::byte> bytes(flags.bytes(), flags.byte_size());
  const int64_t count = x.size() - std::count(bytes.begin(), bytes.end(), std::byte{0});
  ComputeBuffer<int64_t> coordinates(Shape{x.rank(), count});
  for (int64_t position = 0, found = 0; found < count; ++position) {
    if (bytes[position] == std::byte{0}) continue;
    int64_t rest = position;
    for (int axis = x.rank() - 1; axis >= 0; --axis) {
      coordinates[axis * count + found] = rest % x.shape()[axis];
      rest /= x.shape()[axis];
    }
    ++found;
  }
  out[0] = coordinates.tensor();
}

void Unique::fields(FieldVisitor& visit) {
  visit("axis", axis);
  visit("sorted", sorted);
}

Types Unique::infer(const Operands& in) const {
  expect_inputs(in, 1, 1);
  Type distinct = in[0];
  if (distinct.shape) (*distinct.shape)[normalize_axis(axis, distinct.rank())] = unknown_dim;
  const Type per_distinct = Type::of_rank(DType::Int64, 1);
  return {distinct, per_distinct, {DType::Int64, Shape{in[0].dim(axis)}}, per_distinct};
}

void Unique::reference(const Inputs& in, Outputs out) const {
  const Tensor& x = in[0];
  const int position = normalize_axis(axis, x.rank());
  Ints other_axes = identity_permutation(x.rank());
  other_axes.erase(other_axes.begin() + position);
  const AxisLines slices(x.shape(), other_axes);
  Ints order(slices.count());
  std::vector<EqualSlices> groups = group_rows(order_keys(slices.gather(x)).data(), slices.length(), order);
  if (!sorted) std::sort(groups.begin(), groups.end(), [](EqualSlices a, EqualSlices b) { return a[0] < b[0]; });

  Ints firsts;
  Ints places(order.size());
  Ints counts;
  for (const EqualSlices group : groups) {
    for (const int64_t slice : group) places[slice] = std::ssize(firsts);
    firsts.push_back(group[0]);
    counts.push_back(std::ssize(group));
  }
  out[0] = taken_slices(x, position, firsts);
  out[1] = index_vector(firsts);
  out[2] = index_vector(places);
  out[3] = index_vector(counts);
}

}  // namespace plumb
