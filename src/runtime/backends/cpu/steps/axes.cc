#include "runtime/backends/cpu/steps/axes.h"

#include <algorithm>

namespace plumb::cpu {

AxisGroups group_axes(const View& view, const Ints& axes, bool allow_inner) {
  AxisGroups groups{std::vector<bool>(view.rank()), {}, {1, 1, 1}};
  for (const int64_t axis : axes) groups.chosen[normalize_axis(axis, view.rank())] = true;
  const Ints by_stride = view.memory_order();
  int first_inner = view.rank();
  while (allow_inner && first_inner > 0) {
    const int64_t axis = by_stride[first_inner - 1];
    if (groups.chosen[axis] && view.shape[axis] > 1) break;
    --first_inner;
  }
  for (int group = 0; group < 3; ++group) {
    for (int place = 0; place < view.rank(); ++place) {
      const int64_t axis = by_stride[place];
      if (group != (groups.chosen[axis] ? 1 : place < first_inner ? 0 : 2)) continue;
      groups.order.push_back(axis);
      groups.extents[group] *= view.shape[axis];
    }
  }
  return groups;
}

View grouped(Lowering& plan, const View& view, const AxisGroups& groups) {
  const View ordered = view.permuted(groups.order);
  const std::optional<View> same = ordered.reshaped(groups.extents);
  const int last = groups.extents[2] > 1 ? 2 : 1;
  if (same && (groups.extents[last] == 1 || same->strides[last] == 1)) return *same;
  return *plan.fitted(ordered, Fit::Dense).reshaped(groups.extents);
}

Ints leading_order(const std::vector<View>& operands, const Shape& shape) {
  const auto smaller = [](const View& a, const View& b) { return a.size() < b.size(); };
  Ints order = std::max_element(operands.begin(), operands.end(), smaller)->broadcast(shape).memory_order();
  std::stable_partition(order.begin(), order.end(), [&](int64_t axis) { return shape[axis] == 1; });
  return order;
}

}  // namespace plumb::cpu
