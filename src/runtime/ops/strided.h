#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <vector>

#include "runtime/core/shape.h"

// How reference kernels walk and move elements, whatever their type.
namespace plumb {

/// Consecutive elements of a row-major walk, and where they lie in each of up to three strided views.
struct StridedRun {
  /// Short enough for a kernel to widen a run on its stack.
  static constexpr int64_t longest = 1024;

  int64_t position = 0;
  int64_t count = 0;
  std::array<int64_t, 3> offset{};
  std::array<int64_t, 3> step{};
};

/// Walks `shape` in order. Each view is a stride, in elements, for every axis.
void for_each_run(const Shape& shape, const std::vector<Ints>& views,
                  const std::function<void(const StridedRun&)>& visit);

/// The view of a tensor of `shape` that broadcasts it to `rank` axes.
Ints broadcast_view(const Shape& shape, int rank);

/// Fills `out` with the elements that a view shows from `source` on, as it walks `shape`.
void copy_view(const std::byte* source, const Shape& shape, const Ints& view, Tensor& out);

/// Shares the elements if none of them moves.
Tensor permuted(const Tensor& x, const Ints& permutation);
Tensor broadcast_to(const Tensor& x, const Shape& shape);

/// Fills `out` with the slices of `x` along `axis` that `indices` pick. An index of -1 gives copies of `fill`.
void take_slices(const Tensor& x, int axis, const Ints& indices, Tensor& out, const std::byte* fill = nullptr);
/// The same, as a new tensor.
Tensor taken_slices(const Tensor& x, int axis, const Ints& indices, const std::byte* fill = nullptr);

/// Sees a tensor as `count` lines of `length` elements, each of which runs over the chosen axes.
class AxisLines {
 public:
  AxisLines(const Shape& shape, const Ints& axes);

  int64_t count() const { return count_; }
  int64_t length() const { return length_; }
  /// The elements of `x`, line after line.
  Tensor gather(const Tensor& x) const { return permuted(x, permutation_); }
  /// The reverse of `gather`, converted to the type of `out`, whose lines may have another length.
  void scatter(const Tensor& lines, Tensor& out) const;

 private:
  Ints permutation_;
  int64_t count_ = 1;
  int64_t length_ = 1;
};

}  // namespace plumb
