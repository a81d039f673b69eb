#include "runtime/backends/cpu/int8/product.h"

#include <algorithm>

#include "runtime/core/format.h"

namespace plumb::cpu::int8 {
namespace {

constexpr int64_t most_chunk_rows = 192;
/// Whole tiles of every height.
constexpr int64_t row_unit = 24;

/// The work is chunks of rows times parts of the panels.
struct ProductJob {
  ProductRows rows;
  PanelShape shape;
  Packed packed;
  LayerScaling scaling;
  RowsRef out;
  int64_t result_bytes;
  int64_t row_count;
  int64_t chunks = 1;
  int64_t parts = 1;
  int tasks = 1;

  void operator()(const RunContext& context) const {
    context.parallel_spans(chunks * parts, tasks, [&](Span units, float* scratch) {
      const uint8_t* starts[most_chunk_rows + tallest_tile];
      for (int64_t unit = units.first; unit < units.end; ++unit) {
        const Span chunk = part_of(row_count, unit / parts, chunks, row_unit);
        if (chunk.size() == 0) continue;
        if (unit == units.first || unit % parts == 0)
          find_rows(context, chunk, reinterpret_cast<uint8_t*>(scratch), starts);
        multiply(context, starts, chunk, part_of(shape.groups * shape.group_panels(), unit % parts, parts));
      }
    });
  }

  void find_rows(const RunContext& context, Span chunk, uint8_t* scratch, const uint8_t** starts) const {
    const uint8_t* data = context.at<uint8_t>(rows.start);
    if (const int64_t columns = rows.plain_columns; columns > 0) {
      const int64_t stride = columns * rows.form.element_bytes();
      const Extent extent = rows.stride == columns ? Extent{1, chunk.size() * columns} : Extent{chunk.size(), columns};
      kernels_of(context).prepare({data + chunk.first * rows.stride, rows.stride}, rows.form.flip, rows.form.wide,
                                  {scratch, stride}, extent);
      for (int64_t i = 0; i < chunk.size(); ++i) starts[i] = scratch + i * stride;
    } else {
      int64_t line = chunk.first / rows.width;
      for (int64_t i = 0, x = chunk.first % rows.width; i < chunk.size(); ++line, x = 0) {
        const uint8_t* first = data + rows.line_offsets[line];
        for (; x < rows.width && i < chunk.size(); ++x) starts[i++] = first + x * rows.stride;
      }
    }
    std::fill_n(starts + chunk.size(), tallest_tile, starts[0]);
  }

  void multiply(const RunContext& context, const uint8_t* const* starts, Span chunk, Span panels) const {
    const uint8_t* weights = packed.computed_data ? context.at<uint8_t>(packed.computed_data) : packed.data;
    Product product{.rows = starts,
                    .segments = shape.segments,
                    .run_bytes = shape.run_bytes,
                    .wide = shape.wide,
                    .scaling = scaling.get(context)};
    const int64_t per_group = shape.group_panels();
    for (int64_t panel = panels.first; panel < panels.end;) {
      const int64_t group = panel / per_group;
      const int64_t end = std::min(panels.end, (group + 1) * per_group);
      const int64_t column = (panel - group * per_group) * panel_outputs;
      product.segment_offsets = &rows.segment_offsets[group * shape.segments];
      product.panels = weights + panel * shape.panel_bytes();
      product.extent = {chunk.size(), std::min((end - panel) * panel_outputs, shape.group_outputs - column)};
      product.first_channel = group * shape.group_outputs + column;
      product.out = {context.at<uint8_t>(out.start) + (chunk.first * out.stride + product.first_channel) * result_bytes,
                     out.stride * result_bytes};
      kernels_of(context).product(product);
      panel = end;
    }
  }
};

/// Packs one matrix of weights at each run.
void emit_packing(Lowering& plan, const PackedLayer& layer, const PanelShape& shape, Ref weights, const Packed& room) {
  plan.emit([layout = layer.weights, shape, weights, room](const RunContext& context) {
    pack_panels(kernels_of(context), layout, context.at<uint8_t>(weights), shape,
                context.at<uint8_t>(room.computed_data));
    sum_weights(layout, context.at<uint8_t>(weights), context.at<int32_t>(room.computed_sums));
  });
}

/// A product for each matrix of `b`, which has rank 3 or more or is not constant.
void emit_batch(Lowering& plan, const PackedLayer& layer, const View& a, const View& b, const View& out) {
  const PanelShape shape = PanelShape::of(kernels_of(plan), layer.weights, 1, 1, true);
  const OperandForm form = OperandForm::of(kernels_of(plan), a.dtype, true);
  const Packed room{.wide = true,
                    .computed_sums = plan.temporary(DType::Int32, {layer.weights.outputs}).start,
                    .computed_data = plan.temporary(DType::UInt8, {shape.bytes()}).start};
  if (b.rank() == 2) {
    emit_packing(plan, layer, shape, b.start, room);
    return emit_product(plan, layer, plain_rows(a, form, shape), shape, room, out);
  }
  const int batch_rank = out.rank() - 2;
  const auto offsets = [&](const View& operand) {
    Shape whole(out.shape.begin(), out.shape.begin() + batch_rank);
    whole.insert(whole.end(), operand.shape.end() - 2, operand.shape.end());
    return operand.broadcast(whole).leading_offsets(batch_rank);
  };
  const auto matrix = [](const View& operand, int64_t offset) {
    return View{{operand.start.buffer, operand.start.offset + offset * static_cast<int64_t>(size_of(operand.dtype))},
                operand.dtype,
                {operand.shape.end() - 2, operand.shape.end()},
                {operand.strides.end() - 2, operand.strides.end()}};
  };
  const std::array starts = {offsets(a), offsets(b), offsets(out)};
  for (size_t i = 0; i < starts[0].size(); ++i) {
    if (i == 0 || starts[1][i] != starts[1][i - 1])
      emit_packing(plan, layer, shape, matrix(b, starts[1][i]).start, room);
    emit_product(plan, layer, plain_rows(matrix(a, starts[0][i]), form, shape), shape, room, matrix(out, starts[2][i]));
  }
}

}  // namespace

Packed constant_panels(const Lowering& plan, const PackedLayer& layer, int64_t groups, int64_t run_taps) {
  const Kernels& kernels = kernels_of(plan);
  for (bool wide = kernels.byte_step == 0;; wide = true) {
    const PanelShape shape = PanelShape::of(kernels, layer.weights, groups, run_taps, wide);
    const std::string form =
        format("panels {} {} {} {} {}", groups, run_taps, wide, shape.step_bytes, kernels.pairs_saturate);
    std::optional<Packed> packed = layer.packed(plan, form, [&](const uint8_t* weights) {
      Tensor panels = Tensor::uninitialized(DType::UInt8, {shape.bytes()});
      return pack_panels(kernels, layer.weights, weights, shape, panels.values<uint8_t>().data()) ? panels : Tensor();
    });
    if (!packed) continue;
    packed->wide = wide;
    return *packed;
  }
}

ProductRows plain_rows(const View& input, const OperandForm& form, const PanelShape& shape) {
  const int64_t depth = input.columns() / shape.groups;
  const bool is_ready = !form.wide && form.flip == 0 && shape.run_bytes == depth;
  ProductRows rows{input.start, {0}, input.rows(), input.row_stride(), {}, is_ready ? 0 : input.columns(), form};
  for (int64_t group = 0; group < shape.groups; ++group)
    rows.segment_offsets.push_back(group * depth * form.element_bytes());
  return rows;
}

void emit_product(Lowering& plan, const PackedLayer& layer, ProductRows rows, const PanelShape& shape,
                  const Packed& packed, const View& out) {
  const int64_t row_bytes = rows.plain_columns * rows.form.element_bytes();
  LayerScaling scaling = layer.scaling(plan, packed, rows.form.offset);
  ProductJob job{std::move(rows),    shape,        packed,
                 std::move(scaling), RowsRef(out), static_cast<int64_t>(size_of(out.dtype)),
                 out.rows()};
  job.tasks = plan.threads_for(static_cast<double>(out.rows()) * static_cast<double>(shape.bytes()) / 40);
  // A chunk stays in the first cache if it can. Otherwise it is tall, so that the weights are streamed less often.
  constexpr int64_t cached_bytes = 16 << 10;
  const int64_t fitting = cached_bytes / (shape.groups * shape.segments * shape.run_bytes);
  const int64_t chunk_rows = fitting >= 2 * row_unit ? std::min(fitting / row_unit * row_unit, most_chunk_rows) : 120;
  job.chunks = ceil_div(job.row_count, chunk_rows);
  if (job.row_count >= 8 * row_unit * job.tasks) {
    job.chunks = round_up(job.chunks, job.tasks);
  } else {
    job.parts = std::min<int64_t>(job.tasks, shape.groups * shape.group_panels());
  }
  plan.reserve_scratch(ceil_div(std::min(chunk_rows, job.row_count) * row_bytes + operand_slack, 4));
  plan.emit(std::move(job));
}

bool lower_matmul(Lowering& plan, const Node& node) {
  const auto* op = node.op.as<QuantizedMatMul>();
  if (!PackedLayer::has_known_parameters(plan, node)) return false;
  const Shape& weights = plan.shape(node.inputs[1]);
  const bool is_batch = weights.size() > 2;
  // Each matrix of a batch is an action of its own.
  constexpr int64_t most_matrices = 4096;
  const Shape& result = plan.shape(node.outputs[0]);
  if (is_batch &&
      (plan.shape(node.inputs[0]).size() < 2 || element_count({result.begin(), result.end() - 2}) > most_matrices)) {
    return false;
  }
  const View a = plan.fitted(plan.view(node.inputs[0]), is_batch ? Fit::Inner : Fit::Rows);
  const View b = plan.view(node.inputs[1]);
  const View out = plan.result(node.outputs[0], Fit::Rows);
  const PackedLayer layer = PackedLayer::of(
      plan, node, op->input, op->result, {b.columns(), 1, a.columns(), b.strides.back(), 0, b.strides[b.rank() - 2]});
  if (is_batch || !is_known(plan, node.inputs[1])) {
    plan.describe("int16_matmul");
    emit_batch(plan, layer, a, b, out);
    return true;
  }
  const Packed packed = constant_panels(plan, layer, 1, 1);
  const PanelShape shape = PanelShape::of(kernels_of(plan), layer.weights, 1, 1, packed.wide);
  plan.describe(packed.wide ? "int16_matmul" : "int8_matmul");
  emit_product(plan, layer, plain_rows(a, OperandForm::of(kernels_of(plan), a.dtype, packed.wide), shape), shape,
               packed, out);
  return true;
}

}  // namespace plumb::cpu::int8
