#include "runtime/ops/selection.h"

#include <algorithm>

#include "runtime/core/scramble.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/line_rules.h"
#include "runtime/ops/order_keys.h"
#include "runtime/ops/shape_rules.h"
#include "runtime/ops/strided.h"

namespace plumb {
namespace {

Tensor index_vector(const Ints& values) { return Tensor::from<int64_t>({std::ssize(values)}, values); }

/// Gives each distinct row of keys a number, in the order of first appearance.
class RowNumbers {
 public:
  RowNumbers(const uint64_t* keys, int64_t width) : keys_(keys), width_(width) {}

  std::span<const uint64_t> keys_of(int64_t row) const { return {keys_ + row * width_, static_cast<size_t>(width_)}; }
  /// For each number, the row that first had it.
  const Ints& firsts() const { return firsts_; }

  int64_t number(int64_t row) {
    if (2 * firsts_.size() >= slots_.size()) {
      slots_.assign(4 * slots_.size(), vacant);
      for (int64_t i = 0; i < std::ssize(firsts_); ++i) slot_for(firsts_[i]) = i;
    }
    int64_t& slot = slot_for(row);
    if (slot == vacant) {
      slot = std::ssize(firsts_);
      firsts_.push_back(row);
    }
    return slot;
  }

 private:
  static constexpr int64_t vacant = -1;

  int64_t& slot_for(int64_t row) {
    uint64_t hash = 0;
    for (const uint64_t key : keys_of(row)) hash = scrambled(hash + key);
    for (;; ++hash) {
      int64_t& slot = slots_[hash & (slots_.size() - 1)];
      if (slot == vacant || std::ranges::equal(keys_of(firsts_[slot]), keys_of(row))) return slot;
    }
  }

  const uint64_t* keys_;
  int64_t width_;
  Ints firsts_;
  Ints slots_ = Ints(64, vacant);  ///< A hash table of the numbers, whose size is a power of two.
};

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
  ComputeBuffer<uint64_t> keys = order_keys(slices.gather(x));
  RowNumbers numbers(keys.data(), slices.length());
  Ints places(slices.count());
  for (int64_t i = 0; i < slices.count(); ++i) places[i] = numbers.number(i);

  Ints firsts = numbers.firsts();
  if (sorted) {
    std::sort(firsts.begin(), firsts.end(), [&](int64_t a, int64_t b) {
      return std::ranges::lexicographical_compare(numbers.keys_of(a), numbers.keys_of(b));
    });
  }
  Ints place_of_number(firsts.size());
  for (int64_t i = 0; i < std::ssize(firsts); ++i) place_of_number[places[firsts[i]]] = i;
  Ints counts(firsts.size());
  for (int64_t& place : places) {
    place = place_of_number[place];
    ++counts[place];
  }
  out[0] = taken_slices(x, position, firsts);
  out[1] = index_vector(firsts);
  out[2] = index_vector(places);
  out[3] = index_vector(counts);
}

}  // namespace plumb
