#include "runtime/backends/gpu/steps/images.h"

#include <algorithm>

#include "runtime/backends/gpu/steps/walk.h"

namespace plumb::gpu {
namespace {

Axis axis_of(const WindowAxis& axis) {
  return {narrow(axis.input),  narrow(axis.output),   narrow(axis.kernel),
          narrow(axis.stride), narrow(axis.dilation), narrow(axis.pad_begin)};
}

}  // namespace

Images images_of(Lowering& plan, const View& input, Layout layout, const std::vector<WindowAxis>& axes,
                 Epilogue epilogue) {
  Ints order = identity_permutation(input.rank());
  if (layout == Layout::ChannelsFirst) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  const auto as_image = [](const View& view) {
    return view.rank() == 4 ? view : *view.reshaped({view.shape[0], 1, view.shape[1], view.shape[2]});
  };
  View x = as_image(input.permuted(order));
  if (!x.reshaped({x.shape[0], x.shape[1] * x.shape[2], x.shape[3]})) x = plan.fitted(x, Fit::Dense);
  if (epilogue.residual.start) epilogue.residual = plan.fitted(epilogue.residual.permuted(order), Fit::Rows);
  const View y = as_image(plan.result(epilogue.result, Fit::Inner, order));
  return {x, y, std::move(epilogue), axes.size() == 2 ? axes[0] : WindowAxis{}, axes.back()};
}

WindowParameters parameters_of(const Images& images, int64_t groups, const View& filter) {
  const View& x = images.x;
  const View& y = images.y;
  const View& residual = images.epilogue.residual;
  return {.rows = narrow(y.rows()),
          .columns = narrow(y.columns() / groups),
          .depth = narrow(x.columns() / groups),
          .batches = narrow(groups),
          .down = axis_of(images.down),
          .across = axis_of(images.across),
          .a_image = narrow(x.strides[0]),
          .a_pixel = narrow(x.strides[x.shape[2] > 1 ? 2 : 1]),
          .a_step = narrow(x.strides[3]),
          .b_row = narrow(filter.columns()),
          .c_row = narrow(residual.row_stride()),
          .y_image = narrow(y.strides[0]),
          .y_line = narrow(y.strides[1]),
          .y_pixel = narrow(y.strides[2]),
          .activation = images.epilogue.activation.by};
}

int flags_of(const Images& images, const WindowParameters& p) {
  const int flags = images.epilogue.flags | (p.depth % 4 == 0 && is_in_quads(images.x) ? A_IN_QUADS : DEPTH_TAIL);
  if (p.columns % 4 != 0) return flags;
  return flags | (is_in_quads(images.epilogue.residual) ? C_IN_QUADS : 0) | (is_in_quads(images.y) ? Y_IN_QUADS : 0);
}

void emit_window(Lowering& plan, const Variant& variant, const WindowParameters& p, const Workload& load,
                 const Images& images, const View& filter, const View& c) {
  plan.dispatch(variant, p, load,
                {{A, images.x, p.a_start}, {B, filter, p.b_start}, {C, c, p.c_start}, {Y, images.y, p.y_start}});
}

Workload window_load(const Images& images) {
  const Shape& y = images.y.shape;
  return {y[0] * y[1] * ceil_div(y[2], WINDOW_PIXELS) * ceil_div(y[3], 4),
          (images.down.kernel * images.across.kernel + 4) * WINDOW_PIXELS * work_per_access};
}

}  // namespace plumb::gpu
