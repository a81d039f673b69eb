#include <algorithm>

#include "runtime/backends/gpu/steps/byte_product.h"
#include "runtime/backends/gpu/steps/panels.h"
#include "runtime/backends/gpu/steps/quantized.h"
#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/matmul.h"

namespace plumb::gpu {
namespace {

View with_unit_axis(const View& view, int axis) { return with_unit_axes(view, axis, axis, 1); }

Matrices matrices_of(const JointAxes& axes, Slot slot) {
  return {0, narrow(axes[0].strides[slot]), narrow(axes[1].strides[slot]), narrow(axes[2].strides[slot])};
}

/// The result of a product, or what is added to it, with the axes that a vector among the operands lacks.
View as_matrices(Lowering& plan, const Node& node, View y) {
  if (!y.start) return y;
  if (plan.shape(node.inputs[1]).size() == 1) y = with_unit_axis(y, y.rank());
  return plan.shape(node.inputs[0]).size() == 1 ? with_unit_axis(y, y.rank() - 1) : y;
}

View as_rows(const View& a) { return a.rank() == 1 ? with_unit_axis(a, 0) : a; }

void lower_matmul(Lowering& plan, const Node& node) {
  View a = plan.view(node.inputs[0]);
  if (node.op.as<BlockMatMul>() != nullptr) a = rounded_in_blocks(plan, a);
  if (compressed_operand(plan.graph(), node) != no_value) return multiply_by_panels(plan, node, a);
  Epilogue epilogue = absorb_epilogue(plan, node, "matmul", true);
  epilogue.residual = as_matrices(plan, node, epilogue.residual);
  const Factor b = factor_of(plan, node.inputs[1], node.input(2));
  const View y = as_matrices(plan, node, plan.result(epilogue.result, Fit::Inner));
  emit_matmul(plan, as_rows(a), b, y, epilogue);
}

/// As a convolution with one tap, over a line of pixels.
void lower_matmul_of_bytes(Lowering& plan, const Node& node, const QuantizedMatMul& op) {
  const auto as_line = [](const View& rows) {
    return View{rows.start, rows.dtype, {1, 1, rows.rows(), rows.columns()}, {0, 0, rows.row_stride(), 1}};
  };
  const View a = as_line(plan.fitted(plan.view(node.inputs[0]), Fit::Rows));
  const View y = as_line(plan.result(node.outputs[0], Fit::Rows));
  const auto as_filter = [](const View& matrix) { return with_unit_axes(matrix, 0, 0, 3); };
  convolve_bytes(plan, node, {a, y, {}, {}, {.input = a.shape[2], .output = a.shape[2]}}, {op.input, op.result},
                 as_filter);
}

void lower_quantized_matmul(Lowering& plan, const Node& node, const QuantizedMatMul& op) {
  plan.describe("matmul.int8");
  if (has_fixed_quantization(plan, node) && plan.shape(node.inputs[1]).size() == 2)
    return lower_matmul_of_bytes(plan, node, op);
  const View a = as_rows(centered_input(plan, node, op.input));
  const Factor b = factor_of(plan, node.inputs[1], node.input(2), node.input(ProductOperand::WeightZeroPoint));
  const View y = as_matrices(plan, node, plan.result(node.outputs[0], Fit::Inner));
  const View sums = place_for_sums(plan, y);
  emit_matmul(plan, a, b, sums);
  finish_product(plan, node, op.input, op.result, sums, y);
}

Refusal product_refusal(const Offer& offer) { return offer.sum_refusal(offer.input(0).dim(-1)); }

}  // namespace

View padded_temporary(Lowering& plan, DType dtype, Shape shape) {
  const int64_t columns = shape.back();
  shape.back() = round_up(columns, 4);
  return plan.temporary(dtype, shape).sliced(static_cast<int>(shape.size()) - 1, 0, columns);
}

View in_quads(Lowering& plan, const View& matrices) {
  if (is_in_quads(matrices)) return matrices;
  View padded = padded_temporary(plan, matrices.dtype, matrices.shape);
  plan.copy(matrices, padded);
  return padded;
}

Workload choose_product(const Lowering& plan, ProductShape shape, const View& a, const View& b, const View& y,
                        const ProductKernels& kernels, Variant& variant) {
  const bool in_halves = plan.may_sum_in_halves() && a.dtype == DType::Float16 && b.dtype == DType::Float16 &&
                         y.dtype == DType::Float16 && (variant.flags & DEPTH_TAIL) == 0;
  if (in_halves) shape.arithmetic = Arithmetic::Halves;
  const int tile = plan.tile_for(shape, (variant.flags & DEPTH_TAIL) == 0);
  if (tile != TILE_GROUP) {
    variant.tile = tile;
    variant.code = in_halves && !splits_depth(tile) ? &kernels.with_halves : &kernels.plain;
  } else if (in_halves && multiplies_matrices(plan.device())) {
    variant.code = &kernels.with_matrices;
    variant.operation = plan.device().features.matrix_side | plan.device().features.subgroup_size << 8;
  } else {
    variant.tile = TILE_LARGE;
    variant.code = &kernels.by_groups;
  }
  return load_of(shape, tile);
}

Factor factor_of(Lowering& plan, ValueId matrices, ValueId bias, ValueId zero_point) {
  const auto as_matrix = [](const View& view) { return view.rank() == 1 ? with_unit_axis(view, 1) : view; };
  if (bias == no_value && zero_point == no_value && plan.graph().constant(matrices) == nullptr)
    return {in_quads(plan, as_matrix(plan.view(matrices)))};

  Shape shape = plan.shape(matrices);
  if (shape.size() == 1) shape.push_back(1);
  const int last = static_cast<int>(shape.size()) - 1;
  const int64_t depth = shape[last - 1];
  const int64_t columns = shape[last];
  shape[last - 1] = depth + 1;
  shape[last] = round_up(columns, 4);
  const auto weight_rows = [&](const View& whole) { return whole.sliced(last, 0, columns).sliced(last - 1, 0, depth); };
  const auto bias_row = [&](const View& whole) { return whole.sliced(last, 0, columns).sliced(last - 1, depth, 1); };
  const auto in_each_matrix = [&](const View& row) {
    return row.broadcast(bias_row(View::dense({}, row.dtype, shape)).shape);
  };
  return {
      weight_rows(plan.packed(
          "matrix", shape, {{matrices, as_matrix, weight_rows, zero_point, last}, {bias, in_each_matrix, bias_row}})),
      bias != no_value};
}

void emit_matmul(Lowering& plan, const View& a, const Factor& b, const View& y, const Epilogue& epilogue, float scale) {
  const int last = y.rank() - 1;
  const View c = epilogue.residual.start ? plan.fitted(epilogue.residual, Fit::Inner) : View{};
  const int64_t depth = a.columns();
  const int64_t b_row = b.rows.strides[b.rows.rank() - 2];
  // Only the strides of rows and batches count here, and B does not move from row to row.
  const Views views = aligned_views({a.sliced(a.rank() - 1, 0, 1), b.rows.sliced(b.rows.rank() - 2, 0, 1), c, y},
                                    identity_permutation(y.rank()));
  JointAxes axes = joint_axes(views, 0, last);
  if (axes.empty() || axes[0].strides[B] != 0) axes.insert(axes.begin(), JointAxis{});
  axes.resize(std::max<size_t>(axes.size(), 3));

  const int64_t batches = axes[1].extent * axes[2].extent;
  MatMulParameters p{narrow(axes[0].extent),
                     narrow(y.columns()),
                     narrow(depth),
                     narrow(batches),
                     narrow(axes[1].extent),
                     narrow(a.strides.back()),
                     matrices_of(axes, A),
                     matrices_of(axes, B),
                     matrices_of(axes, C),
                     matrices_of(axes, Y),
                     scale,
                     epilogue.activation.by};
  p.b.row = narrow(b_row);
  const bool a_in_quads = starts_in_quads(a);
  const int flags = epilogue.flags | (a_in_quads ? A_IN_QUADS : 0) | (a_in_quads && depth % 4 == 0 ? 0 : DEPTH_TAIL) |
                    (is_in_quads(c) ? C_IN_QUADS : 0) | (is_in_quads(y) ? Y_IN_QUADS : 0) |
                    (b.has_bias ? HAS_BIAS : 0) | (scale != 1 ? HAS_SCALE : 0);
  Variant variant{.activation = epilogue.activation.kind, .flags = flags};
  const Workload load = choose_product(
      plan, {batches, p.rows, p.columns, depth}, a, b.rows, y,
      {matmul_code, matmul_with_halves_code, group_matmul_code, group_matmul_with_matrices_code}, variant);
  for_each_excess(axes, 3, views, [&](const Views& at) {
    plan.dispatch(variant, p, load,
                  {{A, at[A], p.a.start}, {B, at[B], p.b.start}, {C, at[C], p.c.start}, {Y, at[Y], p.y.start}});
  });
}

Rows product_rows() {
  static constexpr Row rows[] = {
      {MatMul::name, lower_matmul, product_refusal},
      {BlockMatMul::name, lower_matmul, product_refusal},
      row<QuantizedMatMul, lower_quantized_matmul>(product_refusal),
  };
  return rows;
}

}  // namespace plumb::gpu
