#include <algorithm>

#include "runtime/backends/gpu/steps/quantized.h"
#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/ops/matmul.h"

namespace plumb::gpu {
namespace {

/// About how many threads keep a device busy.
int64_t enough_threads(DeviceKind device) {
  return device == DeviceKind::Discrete ? 16384 : device == DeviceKind::Integrated ? 2048 : 256;
}

View with_unit_axis(const View& view, int axis) { return with_unit_axes(view, axis, axis, 1); }

/// A temporary whose rows start in quads.
View padded_temporary(Lowering& plan, DType dtype, Shape shape) {
  const int64_t columns = shape.back();
  shape.back() = round_up(columns, 4);
  return plan.temporary(dtype, shape).sliced(static_cast<int>(shape.size()) - 1, 0, columns);
}

Factor factor_of_view(Lowering& plan, const View& matrices) {
  if (is_in_quads(matrices)) return {matrices};
  const View padded = padded_temporary(plan, matrices.dtype, matrices.shape);
  plan.copy(matrices, padded);
  return {padded};
}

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
  Epilogue epilogue = absorb_epilogue(plan, node, "matmul", true);
  epilogue.residual = as_matrices(plan, node, epilogue.residual);
  const Factor b = factor_of(plan, node.inputs[1], node.input(2));
  const View y = as_matrices(plan, node, plan.result(epilogue.result, Fit::Inner));
  emit_matmul(plan, as_rows(plan.view(node.inputs[0])), b, y, epilogue);
}

void lower_quantized_matmul(Lowering& plan, const Node& node, const QuantizedMatMul& op) {
  plan.describe("matmul.int8");
  const View a = as_rows(centered_input(plan, node, op.input));
  const Factor b = factor_of(plan, node.inputs[1], node.input(2), node.input(ProductOperand::WeightZeroPoint));
  const View y = as_matrices(plan, node, plan.result(node.outputs[0], Fit::Inner));
  const View sums = place_for_sums(plan, y);
  emit_matmul(plan, a, b, sums);
  finish_product(plan, node, op.input, op.result, sums, y);
}

void lower_attention(Lowering& plan, const Node& node, const Attention& op) {
  const double scale = op.scale;
  plan.describe("attention");
  const View keys = plan.view(node.inputs[1]);
  const View y = plan.result(node.outputs[0], Fit::Inner);
  Shape shape = y.shape;
  shape.back() = keys.shape[keys.rank() - 2];
  const View scores = padded_temporary(plan, DType::Float32, shape);
  Ints swapped = identity_permutation(keys.rank());
  std::swap(swapped.back(), swapped[keys.rank() - 2]);
  Epilogue masking;
  if (node.input(3) != no_value)
    masking = {.residual = plan.view(node.inputs[3]).broadcast(shape), .flags = RESIDUAL_FIRST};
  emit_matmul(plan, plan.view(node.inputs[0]), factor_of_view(plan, keys.permuted(swapped)), scores, masking,
              static_cast<float>(scale));
  emit_softmax(plan, scores);
  emit_matmul(plan, scores, factor_of_view(plan, plan.view(node.inputs[2])), y);
}

Refusal product_refusal(const Offer& offer) { return offer.sum_refusal(offer.input(0).dim(-1)); }

Refusal attention_refusal(const Offer& offer) {
  const Type& keys = offer.input(1);
  Shape scores = *offer.output().shape;
  scores.back() = round_up(keys.dim(-2), 4);
  const Refusal size = offer.tensor_refusal({DType::Float32, scores});
  return size ? size : offer.sum_refusal(std::max(keys.dim(-2), keys.dim(-1)));
}

}  // namespace

Tiling choose_tiling(DeviceKind device, int64_t batches, int64_t rows, int64_t columns, int64_t depth) {
  // The large tile reads a third less, but its 64 sums would crowd the registers of a phone's GPU.
  const int64_t large = batches * ceil_div(rows, 8) * ceil_div(columns, 8);
  if (device != DeviceKind::Integrated && rows >= 32 && depth >= 16 && large >= enough_threads(device))
    return {TILE_LARGE, large};
  const int64_t large_tiles = batches * ceil_div(rows, 4) * ceil_div(columns, 8);
  if (depth < int64_t{4} * DEPTH_SPLIT || (rows > 2 && large_tiles >= enough_threads(device)))
    return {TILE_WIDE, large_tiles};
  const int64_t threads_across = batches * ceil_div(columns, 4) * DEPTH_SPLIT;
  return rows <= 2 ? Tiling{TILE_ROW, threads_across * rows} : Tiling{TILE_SPLIT, threads_across * ceil_div(rows, 4)};
}

Factor factor_of(Lowering& plan, ValueId matrices, ValueId bias, ValueId zero_point) {
  const auto as_matrix = [](const View& view) { return view.rank() == 1 ? with_unit_axis(view, 1) : view; };
  if (bias == no_value && zero_point == no_value && plan.graph().constant(matrices) == nullptr)
    return factor_of_view(plan, as_matrix(plan.view(matrices)));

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
  const Tiling tiling = choose_tiling(plan.device_kind(), batches, p.rows, p.columns, depth);
  const Variant variant{
      .code = &matmul_code, .tile = tiling.tile, .activation = epilogue.activation.kind, .flags = flags};
  for_each_excess(axes, 3, views, [&](const Views& at) {
    plan.dispatch(
        variant, p,
        {tiling.threads, ceil_div(batches * p.rows * p.columns * (depth + 2 * work_per_access), tiling.threads)},
        {{A, at[A], p.a.start}, {B, at[B], p.b.start}, {C, at[C], p.c.start}, {Y, at[Y], p.y.start}});
  });
}

Rows product_rows() {
  static constexpr Row rows[] = {
      {MatMul::name, lower_matmul, product_refusal},
      row<QuantizedMatMul, lower_quantized_matmul>(product_refusal),
      row<Attention, lower_attention>(attention_refusal),
  };
  return rows;
}

}  // namespace plumb::gpu
