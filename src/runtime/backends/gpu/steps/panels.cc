#include "runtime/backends/gpu/steps/panels.h"

#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/graph/weight_panels.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"

namespace plumb::gpu {
namespace {

#include "runtime/backends/gpu/kernels/panel_parameters.inc"

static_assert(PANEL_I4 == static_cast<int>(WeightElement::Int4) && ROUNDED_BLOCK == BlockMatMul::block);

WeightPanels panels_of(const Graph& graph, ValueId weights) {
  return WeightPanels::of(*graph.constant(weights)->format(), graph.type(weights));
}

int types_of(const WeightPanels& panels) { return static_cast<int>(panels.format.element) << PANEL_TYPE_SHIFT; }

PanelParameters parameters_of(const WeightPanels& panels, const View& y) {
  PanelParameters p{.rows = narrow(y.rows()),
                    .columns = narrow(panels.outputs),
                    .depth = narrow(panels.depth),
                    .batches = 1,
                    .y_row = narrow(y.row_stride()),
                    .panel_words = narrow(panels.panel_bytes() / 4)};
  if (!panels.has_blocks()) return p;
  const WeightFormat& format = panels.format;
  const int scale_words = format.scale == WeightElement::Float32 ? panel_width : panel_width / 2;
  p.runs_in_block = format.block / PANEL_RUN;
  p.block_words = narrow(p.panel_words / panels.blocks());
  p.scale_type = static_cast<int>(format.scale);
  p.zero_points = format.has_zero_points ? scale_words : 0;
  p.codes = scale_words + narrow(format.has_zero_points ? panel_width / 4 : 0);
  return p;
}

/// `view`, or a copy that fits and is in quads.
View in_quads(Lowering& plan, const View& view, Fit fit) {
  if (view.fits(fit) && is_in_quads(view)) return view;
  View dense = plan.temporary(view.dtype, view.shape);
  plan.copy(view, dense);
  return dense;
}

}  // namespace

ValueId compressed_operand(const Graph& graph, const Node& node) {
  const auto* gather = node.op.as<Gather>();
  if (gather == nullptr && node.op.as<MatMul>() == nullptr && node.op.as<BlockMatMul>() == nullptr) return no_value;
  const ValueId weights = node.inputs[gather != nullptr ? 0 : 1];
  const Constant* constant = graph.constant(weights);
  if (constant == nullptr || constant->format() == nullptr || constant->format()->element == WeightElement::Float32)
    return no_value;
  const bool is_table = constant->format()->is_transposed;
  const bool suits = gather != nullptr ? is_table && normalize_axis(gather->axis, 2) == 0
                                       : !is_table && constant->type().dim(0) % PANEL_RUN == 0;
  return suits ? weights : no_value;
}

Type type_of_panels(const Graph& graph, ValueId weights) {
  return {DType::UInt32, Shape{graph.constant(weights)->storage().size() / 4}};
}

void multiply_by_panels(Lowering& plan, const Node& node, const View& a) {
  const WeightPanels panels = panels_of(plan.graph(), node.inputs[1]);
  // The bias takes the residual's operand.
  const bool has_bias = node.input(2) != no_value;
  Epilogue epilogue = absorb_epilogue(plan, node, "matmul.compressed", !has_bias);
  const View y = plan.result(epilogue.result, Fit::Rows);
  View c;
  if (has_bias) {
    c = plan.fitted(plan.view(node.inputs[2]).broadcast({panels.outputs}), Fit::Dense);
    epilogue.flags = RESIDUAL_FIRST;
  } else if (epilogue.residual.start) {
    c = plan.fitted(epilogue.residual, Fit::Rows);
  }
  const View rows = in_quads(plan, a, Fit::Rows);
  PanelParameters p = parameters_of(panels, y);
  p.a_row = narrow(rows.row_stride());
  p.c_row = has_bias ? 0 : narrow(c.row_stride());
  p.activation = epilogue.activation.by;
  const ProductShape shape{1, p.rows, p.columns, p.depth, 0, Arithmetic::Panels};
  const Variant variant{
      .code = &panel_product_code,
      .types = types_of(panels),
      .tile = plan.tile_for(shape),
      .activation = epilogue.activation.kind,
      .flags = epilogue.flags | (is_in_quads(c) ? C_IN_QUADS : 0) | (is_in_quads(y) ? Y_IN_QUADS : 0)};
  plan.dispatch(
      variant, p, load_of(shape, variant.tile),
      {{A, rows, p.a_start}, {B, plan.as_stored(node.inputs[1]), p.b_start}, {C, c, p.c_start}, {Y, y, p.y_start}});
}

void gather_from_panels(Lowering& plan, const Node& node, const View& check) {
  const WeightPanels panels = panels_of(plan.graph(), node.inputs[0]);
  plan.describe("gather.compressed");
  const View indices = plan.view(node.inputs[1]);
  // Looking each index up among the valid ones checks it, and counts a negative one from the end.
  const View valid = plan.derived("row numbers", {node.inputs[0]}, DType::Int64, {panels.outputs}, [&] {
    return Tensor::from({panels.outputs}, identity_permutation(narrow(panels.outputs)));
  });
  const View rows = plan.temporary(DType::Int32, indices.shape);
  emit_gather(plan, View::dense(valid.start, valid.dtype, {}), panels.outputs, 1, indices, check, rows);
  const View y = plan.result(node.outputs[0], Fit::Rows);
  const PanelParameters p = parameters_of(panels, y);
  plan.dispatch({.code = &panel_gather_code, .types = types_of(panels)}, p, {y.size(), 4 * work_per_access},
                {{A, rows, p.a_start}, {B, plan.as_stored(node.inputs[0]), p.b_start}, {Y, y, p.y_start}});
}

View rounded_in_blocks(Lowering& plan, const View& a) {
  View rounded = plan.temporary(DType::Float32, a.shape);
  const RoundParameters p{.threads = narrow(a.size() / 4)};
  plan.dispatch({.code = &round_blocks_code}, p, {p.threads, ROUNDED_BLOCK * work_per_access},
                {{A, in_quads(plan, a, Fit::Dense), p.a_start}, {Y, rounded, p.y_start}});
  return rounded;
}

}  // namespace plumb::gpu
