#include "runtime/core/shape.h"

#include <algorithm>
#include <numeric>

#include "runtime/core/check.h"
#include "runtime/core/limits.h"

namespace plumb {

int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail(ErrorCode::LimitExceeded, "the size {} + {} overflows 64 bits", a, b);
  return sum;
}

int64_t checked_mul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) {
    fail(ErrorCode::LimitExceeded, "the size {} x {} overflows 64 bits", a, b);
  }
  return product;
}

bool is_static(const Shape& shape) {
  return std::all_of(shape.begin(), shape.end(), [](int64_t extent) { return extent >= 0; });
}

int64_t element_count(const Shape& shape) {
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return 0;
  if (!is_static(shape)) return unknown_dim;
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, checked_mul);
}

size_t checked_byte_size(DType dtype, const Shape& shape) {
  if (std::ssize(shape) > limits::rank) {
    fail(ErrorCode::LimitExceeded, "a tensor of rank {} is past the limit of {}", shape.size(), limits::rank);
  }
  if (!is_static(shape)) fail(ErrorCode::InvalidArgument, "the shape {} has a negative extent", shape);
  // An empty tensor's other extents are bounded too, so that its strides and loops stay sane.
  int64_t bytes = static_cast<int64_t>(size_of(dtype));
  bool empty = false;
  for (const int64_t extent : shape) {
    empty = empty || extent == 0;
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes) || bytes > limits::memory_bytes) {
      fail(ErrorCode::LimitExceeded, "a tensor of {}{} is past the limit of {} GiB", dtype, shape,
           limits::memory_bytes >> 30);
    }
  }
  return empty ? 0 : static_cast<size_t>(bytes);
}

Ints contiguous_strides(const Shape& shape) {
  Ints strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

int normalize_axis(int64_t axis, int64_t rank) {
  require(-rank <= axis && axis < rank, "axis {} is outside a tensor of rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  const size_t skipped = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    int64_t& extent = result[skipped + axis];
    const int64_t other = shorter[axis];
    if (other == 1 || other == extent) continue;
    if (extent == 1 || extent == unknown_dim) {
      extent = other;
    } else {
      require(other == unknown_dim, "the shapes {} and {} do not broadcast", a, b);
    }
  }
  return result;
}

Ints permute(const Ints& values, const Ints& permutation) {
  Ints result(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i) result[i] = values[permutation[i]];
  return result;
}

Ints inverse_permutation(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (int64_t i = 0; i < std::ssize(permutation); ++i) inverse[permutation[i]] = i;
  return inverse;
}

Ints identity_permutation(int rank) {
  Ints identity(rank);
  std::iota(identity.begin(), identity.end(), 0);
  return identity;
}

bool is_permutation(const Ints& values) {
  Ints sorted = values;
  std::sort(sorted.begin(), sorted.end());
  return sorted == identity_permutation(static_cast<int>(values.size()));
}

}  // namespace plumb
