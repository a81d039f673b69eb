#include "compiler/passes/layout/reshape_layout.h"

#include <algorithm>
#include <utility>

#include "compiler/passes/static_reshape.h"

namespace plumb::passes {
namespace {

/// Axes of the input, and the axes of the output that hold the same elements. Extents of 1 belong to none.
struct Run {
  Ints from;
  Ints to;
};

Ints long_axes(const Shape& shape) {
  Ints axes = identity_permutation(static_cast<int>(shape.size()));
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
  return axes;
}

/// Each shape has one unknown extent at most. If the products of the known ones agree, it is the same one, and it
/// counts as a factor of -1.
std::optional<std::vector<Run>> find_runs(const Shape& from, const Shape& to) {
  const Ints from_axes = long_axes(from);
  const Ints to_axes = long_axes(to);
  std::vector<Run> runs;
  auto next_to = to_axes.begin();
  Run run;
  int64_t elements = 1;
  for (const int64_t axis : from_axes) {
    run.from.push_back(axis);
    elements = checked_mul(elements, from[axis]);
    int64_t covered = 1;
    for (auto last = next_to; last != to_axes.end(); ++last) {
      covered = checked_mul(covered, to[*last]);
      if (covered != elements) continue;
      run.to.assign(next_to, last + 1);
      runs.push_back(std::exchange(run, {}));
      next_to = last + 1;
      elements = 1;
      break;
    }
  }
  if (!run.from.empty() || next_to != to_axes.end()) return std::nullopt;
  return runs;
}

/// Completes an order of the long axes. An extent of 1 stays first if it leads, and otherwise goes with the next long
/// axis, or the last, which keeps an image with such an extent channels-last.
Ints with_unit_axes(Ints order, const Shape& shape) {
  const Ints long_ones = long_axes(shape);
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != 1) continue;
    const auto next = std::upper_bound(long_ones.begin(), long_ones.end(), axis);
    if (next == long_ones.begin()) {
      order.insert(order.begin() + axis, axis);
    } else if (next != long_ones.end()) {
      order.insert(std::find(order.begin(), order.end(), *next), axis);
    } else {
      order.insert(std::find(order.begin(), order.end(), axis - 1) + 1, axis);
    }
  }
  return order;
}

}  // namespace

std::optional<SunkReshape> sink_reshape(const Shape& from, const Shape& to, const Ints& pending) {
  if (!is_reshape_target(from) || !is_reshape_target(to)) return std::nullopt;
  std::optional<std::vector<Run>> runs = find_runs(from, to);
  if (!runs) return std::nullopt;

  // Walk the axes as they lie, and put each run's axes in their order.
  Ints lying = inverse_permutation(pending);
  std::erase_if(lying, [&](int64_t axis) { return from[axis] == 1; });
  Ints from_order;
  Ints to_order;
  for (auto axis = lying.begin(); axis != lying.end();) {
    const Run& run = *std::find_if(runs->begin(), runs->end(), [&](const Run& r) { return r.from.back() >= *axis; });
    if (!std::is_permutation(run.from.begin(), run.from.end(), axis)) return std::nullopt;
    from_order.insert(from_order.end(), run.from.begin(), run.from.end());
    to_order.insert(to_order.end(), run.to.begin(), run.to.end());
    axis += std::ssize(run.from);
  }
  to_order = with_unit_axes(to_order, to);
  return SunkReshape{from_order == lying ? pending : inverse_permutation(with_unit_axes(from_order, from)),
                     permute(to, to_order), inverse_permutation(to_order)};
}

}  // namespace plumb::passes
