#include "runtime/backends/cpu/steps/weights.h"

#include <algorithm>

#include "runtime/backends/cpu/steps/copy.h"

namespace plumb::cpu {
namespace {

static_assert(panel_columns == panel_width, "artifacts store the panels that the kernels read");

Shape panels_shape(const View& matrices, int matrix_axes) {
  Shape shape = matrices.shape;
  shape.back() = panel_columns;
  shape.insert(shape.begin() + matrix_axes, ceil_div(matrices.columns(), panel_columns));
  return shape;
}

/// Calls `copy(from, to)` for the whole panels and for a partial last one. Returns the padding that is left.
template <class Copy>
View fill_panels(const View& matrices, int matrix_axes, const View& panels, Copy copy) {
  const int last = matrices.rank() - 1;
  const int64_t whole = matrices.columns() / panel_columns;
  const int64_t left = matrices.columns() % panel_columns;
  const auto fill = [&](int64_t first, int64_t count, int64_t width) {
    View from = matrices.sliced(last, first * panel_columns, width);
    from.shape.insert(from.shape.begin() + matrix_axes, count);
    from.strides.insert(from.strides.begin() + matrix_axes, panel_columns * matrices.strides[last]);
    copy(from, panels.sliced(matrix_axes, first, count).sliced(last + 1, 0, width));
  };
  fill(0, whole, panel_columns);
  fill(whole, left > 0 ? 1 : 0, left);
  return panels.sliced(matrix_axes, whole, left > 0 ? 1 : 0).sliced(last + 1, left, panel_columns - left);
}

View view_of(const Tensor& tensor) { return View::dense({}, tensor.dtype(), tensor.shape()); }

Ref stored_panels(Lowering& plan, ValueId value, Packing packing) {
  const Constant* constant = plan.graph().constant(value);
  if (constant == nullptr || constant->packing() != packing) return {};
  if (plan.operand_type(value) == DType::Float32) return plan.hold(constant->storage()).start;
  return plan.derived(value, "stored panels", [&] { return plan.as_operand(value, constant->storage()); });
}

}  // namespace

Ref arranged(Lowering& plan, ValueId value, const std::string& key, const Arrange& arrange) {
  const Constant* constant = plan.graph().constant(value);
  if (constant == nullptr) return plan.fitted(arrange(plan.fitted(plan.view(value), Fit::Dense)), Fit::Dense).start;
  return plan.derived(value, key, [&] {
    const Tensor plain = plan.elements(value);
    const View from = arrange(view_of(plain));
    Tensor result = Tensor::uninitialized(from.dtype, from.shape);
    copy_now(plan.kernels(), from, plain.bytes(), view_of(result), result.bytes());
    return result;
  });
}

Ref arranged_panels(Lowering& plan, ValueId value, const std::string& key, int matrix_axes, const Arrange& arrange) {
  const Constant* constant = plan.graph().constant(value);
  if (constant == nullptr) {
    const View from = arrange(plan.view(value));
    const View panels = plan.temporary(from.dtype, panels_shape(from, matrix_axes));
    const View padding =
        fill_panels(from, matrix_axes, panels, [&](const View& a, const View& b) { emit_copy(plan, a, b); });
    if (padding.size() > 0) emit_copy(plan, plan.zero(from.dtype).broadcast(padding.shape), padding);
    return panels.start;
  }
  return plan.derived(value, key, [&] {
    const Tensor plain = plan.elements(value);
    const View from = arrange(view_of(plain));
    Tensor panels = Tensor::zeros(from.dtype, panels_shape(from, matrix_axes));
    fill_panels(from, matrix_axes, view_of(panels),
                [&](const View& a, const View& b) { copy_now(plan.kernels(), a, plain.bytes(), b, panels.bytes()); });
    return panels;
  });
}

Ref matrix_panels(Lowering& plan, ValueId matrix) {
  if (const Ref stored = stored_panels(plan, matrix, Packing::MatrixPanels)) return stored;
  const int matrix_axes = std::max(0, plan.graph().type(matrix).rank() - 2);
  return arranged_panels(plan, matrix, "matrix panels", matrix_axes, [](const View& plain) {
    return plain.rank() == 1 ? *plain.reshaped({plain.size(), 1}) : plain;
  });
}

Ref filter_panels(Lowering& plan, ValueId filter, int64_t groups) {
  if (const Ref stored = groups == 1 ? stored_panels(plan, filter, Packing::FilterPanels) : Ref{}) return stored;
  return arranged_panels(plan, filter, "filter panels " + std::to_string(groups), 1, [&](const View& plain) {
    Shape split = plain.shape;
    split[0] /= groups;
    split.insert(split.begin(), groups);
    // [group, output, input, taps...] becomes [group, taps..., input, output].
    Ints order = identity_permutation(plain.rank() + 1);
    std::swap(order[1], order[2]);
    std::rotate(order.begin() + 1, order.begin() + 3, order.end());
    return plain.reshaped(split)->permuted(order);
  });
}

}  // namespace plumb::cpu
