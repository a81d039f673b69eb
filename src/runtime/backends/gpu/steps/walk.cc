#include "runtime/backends/gpu/steps/walk.h"

#include <algorithm>

namespace plumb::gpu {

bool walks_in_quads(const View& view, const JointAxes& axes, Slot slot) {
  View merged{view.start, view.dtype, {}, {}};
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    merged.shape.push_back(axis->extent);
    merged.strides.push_back(axis->strides[slot]);
  }
  return is_in_quads(merged);
}

View with_unit_axes(View view, int first, int end, int count) {
  for (Ints* list : {&view.shape, &view.strides}) {
    list->erase(list->begin() + first, list->begin() + end);
    list->insert(list->begin() + first, count, 1);
  }
  return view;
}

Views aligned_views(Views views, const Ints& order) {
  const Shape shape = views[Y].shape;
  for (View& view : views) view = view.broadcast(shape).permuted(order);
  return views;
}

JointAxes joint_axes(const Views& views, int first, int end) {
  JointAxes axes;
  for (int axis = end - 1; axis >= first; --axis) {
    JointAxis next{views[Y].shape[axis]};
    if (next.extent == 1) continue;
    bool continues = !axes.empty();
    for (int slot = 0; slot < operand_count; ++slot) {
      next.strides[slot] = views[slot].strides[axis];
      continues = continues && next.strides[slot] == axes.back().strides[slot] * axes.back().extent;
    }
    if (continues) {
      axes.back().extent *= next.extent;
    } else {
      axes.push_back(next);
    }
  }
  return axes;
}

void for_each_excess(const JointAxes& axes, size_t kept, const Views& views,
                     const std::function<void(const Views&)>& emit) {
  if (axes.size() <= kept) return emit(views);
  Views moved = views;
  for (int64_t i = 0; i < axes[kept].extent; ++i) {
    for_each_excess(axes, kept + 1, moved, emit);
    for (int slot = 0; slot < operand_count; ++slot) {
      moved[slot].start.offset += axes[kept].strides[slot] * static_cast<int64_t>(size_of(moved[slot].dtype));
    }
  }
}

Steps steps_of(const JointAxes& axes, Slot slot) {
  Steps steps{};
  for (int axis = 0; axis < WALK_RANK; ++axis) steps.stride[axis] = narrow(axes[axis].strides[slot]);
  return steps;
}

bool starts_in_quads(const View& view) {
  for (int axis = 0; axis + 1 < view.rank(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] % 4 != 0) return false;
  }
  return view.fits(Fit::Inner) && view.start.offset % static_cast<int64_t>(4 * size_of(view.dtype)) == 0;
}

void emit_walk(Lowering& plan, Variant variant, const Views& operands, int first, int second) {
  if (operands[Y].size() == 0) return;
  const Views views = aligned_views(operands, operands[Y].memory_order());
  JointAxes axes = joint_axes(views, 0, views[Y].rank());
  // The four lanes of a thread share their taps.
  if (variant.code == &resize_code && !axes.empty() && (axes[0].strides[B] != 0 || axes[0].strides[C] != 0)) {
    axes.insert(axes.begin(), JointAxis{});
  }
  axes.resize(std::max<size_t>(axes.size(), WALK_RANK));
  const bool is_integer = variant.code == &integer_code;
  for (const Slot slot : {A, B, C, Y}) {
    const bool may_be_in_quads = !is_integer || (slot == Y && size_of(views[Y].dtype) < 4);
    if (may_be_in_quads && walks_in_quads(views[slot], axes, slot)) variant.flags |= A_IN_QUADS << slot;
  }
  const int64_t lanes = is_integer && (variant.flags & Y_IN_QUADS) == 0 ? 1 : 4;
  if ((variant.flags & A_UNALIGNED) != 0) variant.flags &= ~(A_UNALIGNED | A_IN_QUADS);
  int64_t threads = ceil_div(axes[0].extent, lanes);
  for (int axis = 1; axis < WALK_RANK; ++axis) threads *= axes[axis].extent;
  const WalkParameters p{
      narrow(threads),
      {narrow(axes[0].extent), narrow(axes[1].extent), narrow(axes[2].extent), narrow(axes[3].extent)},
      steps_of(axes, A),
      steps_of(axes, B),
      steps_of(axes, C),
      steps_of(axes, Y),
      first,
      second};
  const int64_t reads = variant.code == &resize_code ? int64_t{first} * second : 2;
  for_each_excess(axes, WALK_RANK, views, [&](const Views& at) {
    plan.dispatch(variant, p, {threads, lanes * (reads + 1) * work_per_access},
                  {{A, at[A], p.a.start}, {B, at[B], p.b.start}, {C, at[C], p.c.start}, {Y, at[Y], p.y.start}});
  });
}

}  // namespace plumb::gpu
