#include <algorithm>

#include "runtime/backends/cpu/int8/convolution.h"
#include "runtime/core/format.h"

namespace plumb::cpu::int8 {
namespace {

static_assert(panel_outputs == panel_columns);
/// Whole tiles of every height.
constexpr int64_t row_unit = 24;
constexpr int64_t most_chunk_rows = 11 * row_unit;

/// `ProductKernel::multiply` for quantised values.
struct Multiply {
  PanelShape shape;
  Packed packed;
  LayerScaling scaling;
  std::optional<OperandForm> conversion;  ///< If each chunk of rows must first be brought into this form.
  int64_t result_bytes;
  int64_t run;  ///< In elements, without the padding.

  void operator()(const RunContext& context, const Product& product, const ProductPart& part) const {
    const uint8_t* weights = packed.computed_data ? context.at<uint8_t>(packed.computed_data) : packed.data;
    const int64_t panel =
        part.item.bias / shape.group_outputs * shape.group_panels() + part.columns.first / panel_outputs;
    const uint8_t* starts[most_chunk_rows + tallest_tile];
    int32_t row_terms[most_chunk_rows + tallest_tile];
    Gemm gemm{.rows = starts,
              .segment_offsets = product.segment_offsets.data(),
              .segments = shape.segments,
              .run_bytes = shape.run_bytes,
              .as_int16 = shape.as_int16,
              .panels = weights + panel * shape.panel_bytes(),
              .scaling = scaling.get(context),
              .first_channel = part.item.bias + part.columns.first,
              .row_terms = shape.weight_offset != 0 ? row_terms : nullptr};
    // An activation finds its rows in the first cache.
    const int64_t cached_rows =
        std::max(2 * row_unit, l1_floats / std::max<int64_t>(part.columns.size(), 1) / row_unit * row_unit);
    const bool activates = product.activation.function != Function::Identity;
    const int64_t chunks =
        ceil_div(part.rows.size(), activates ? std::min(most_chunk_rows, cached_rows) : most_chunk_rows);
    for (int64_t index = 0; index < chunks; ++index) {
      const Span chunk = part_of(part.rows.size(), index, chunks, row_unit);
      find_rows(context, product, part, chunk, starts);
      gemm.extent = {chunk.size(), part.columns.size()};
      gemm.out = {part.out.as<uint8_t>().data + chunk.first * part.out.stride * result_bytes,
                  part.out.stride * result_bytes};
      if (shape.weight_offset != 0) kernels_of(context).sum_rows(gemm, run, shape.weight_offset, row_terms);
      kernels_of(context).product(gemm);
      if (product.residual.start || product.activation.function != Function::Identity)
        finish_floats(context, product, part, chunk);
    }
  }

  static void finish_floats(const RunContext& context, const Product& product, const ProductPart& part, Span chunk) {
    const Rows out = {part.out.as<float>().data + chunk.first * part.out.stride, part.out.stride};
    const Extent extent = {chunk.size(), part.columns.size()};
    const auto add_residual = [&] {
      const ConstRows residual =
          context.read(product.residual, part.rows.first + chunk.first, part.item.residual + part.columns.first);
      context.kernels.arithmetic(Arithmetic::Add, {out.data, out.stride}, {residual.data, residual.stride}, out,
                                 extent);
    };
    if (product.residual.start && !product.residual_last) add_residual();
    if (product.activation.function != Function::Identity)
      context.kernels.activate(product.activation, {out.data, out.stride}, out, extent);
    if (product.residual.start && product.residual_last) add_residual();
  }

  void find_rows(const RunContext& context, const Product& product, const ProductPart& part, Span chunk,
                 const uint8_t** starts) const {
    const bool given = part.in.data != nullptr;
    const GemmInput rows = given ? GemmInput{.stride = part.in.stride} : product.rows;
    const int64_t size = conversion || !shape.as_int16 ? 1 : 2;
    const uint8_t* data = given ? part.in.as<uint8_t>().data : context.at<uint8_t>(product.in) + part.item.in * size;
    const int64_t first = (given ? 0 : part.rows.first) + chunk.first;
    auto* scratch = reinterpret_cast<uint8_t*>(part.scratch);
    for (int64_t done = 0, line = first / rows.line, x = first % rows.line; done < chunk.size(); ++line, x = 0) {
      const int64_t count = std::min(chunk.size() - done, rows.line - x);
      ConstBytes from{data + (line * rows.line_stride + x * rows.stride) * size, rows.stride * size};
      if (conversion) {
        const int64_t depth = product.rows.depth;
        const int64_t stride = depth * conversion->element_bytes();
        kernels_of(context).prepare(from, conversion->flip, shape.as_int16, {scratch + done * stride, stride},
                                    from.stride == depth ? Extent{1, count * depth} : Extent{count, depth});
        from = {scratch + done * stride, stride};
      }
      for (int64_t i = 0; i < count; ++i) starts[done++] = from.data + i * from.stride;
    }
    std::fill_n(starts + chunk.size(), tallest_tile, starts[0]);
  }
};

Product packed_product(Lowering& plan, const PackedLayer& layer, const PanelShape& shape, const Packed& packed,
                       bool reads_raw) {
  const OperandForm form = OperandForm::of(kernels_of(plan), layer.zero_point.dtype, shape.as_int16);
  const int64_t run = shape.run_taps * layer.weights.inputs;
  // The kernel reads whole steps, and a raw row has nothing after it that may be read.
  const bool converts = reads_raw && (form.as_int16 || form.flip != 0 || shape.run_bytes != run);
  return {{.multiply = Multiply{shape, packed, layer.scaling(plan, packed, form.offset),
                                converts ? std::optional(form) : std::nullopt,
                                static_cast<int64_t>(size_of(layer.result.dtype)), run},
           .multiply_add_cycles = shape.as_int16 ? plan.costs().int16_multiply_add : plan.costs().int8_multiply_add,
           .element_size = form.element_bytes(),
           .row_unit = row_unit,
           .run = run,
           .scratch_per_row = converts ? ceil_div(shape.run_bytes, 4) : 0,
           .prefix = shape.as_int16 ? "int16_" : "int8_"}};
}

/// Both views fit `Fit::Rows`.
void emit_rows(Lowering& plan, Product product, const View& in, const View& out) {
  product.in = in.start;
  product.rows = {.stride = in.row_stride(), .depth = in.columns()};
  product.out = RowsRef(out);
  product.extent = {out.rows(), out.columns()};
  emit_product(plan, std::move(product));
}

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
  const Packed room{.computed_sums = plan.temporary(DType::Int32, {2, layer.weights.outputs}).start,
                    .computed_data = plan.temporary(DType::UInt8, {shape.bytes()}).start};
  if (b.rank() == 2) {
    emit_packing(plan, layer, shape, b.start, room);
    return emit_rows(plan, packed_product(plan, layer, shape, room, true), a, out);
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
    emit_rows(plan, packed_product(plan, layer, shape, room, true), matrix(a, starts[0][i]), matrix(out, starts[2][i]));
  }
}

}  // namespace

Product constant_product(Lowering& plan, const PackedLayer& layer, int64_t groups, int64_t run_taps, bool reads_raw) {
  const Kernels& kernels = kernels_of(plan);
  const auto packed_as = [&](const PanelShape& shape) {
    const std::string form = format("panels {} {} {} {} {} {}", groups, run_taps, shape.as_int16, shape.step_bytes,
                                    kernels.pairs_saturate, shape.weight_offset);
    return layer.packed(plan, form, [&](const uint8_t* weights) {
      Tensor panels = Tensor::uninitialized(DType::UInt8, {shape.bytes()});
      return pack_panels(kernels, layer.weights, weights, shape, panels.values<uint8_t>().data()) ? panels : Tensor();
    });
  };
  if (kernels.byte_step != 0 && layer.zero_point.dtype != DType::Int16) {
    PanelShape bytes = PanelShape::of(kernels, layer.weights, groups, run_taps, false);
    std::optional<Packed> packed = packed_as(bytes);
    if (!packed && kernels.sum_rows != nullptr) {
      bytes.weight_offset = 128 - layer.weights.zero_points[0];
      packed = packed_as(bytes);
    }
    if (packed) return packed_product(plan, layer, bytes, *packed, reads_raw);
  }
  const PanelShape words = PanelShape::of(kernels, layer.weights, groups, run_taps, true);
  return packed_product(plan, layer, words, *packed_as(words), reads_raw);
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
  const bool is_plain = !is_batch && is_known(plan, node.inputs[1]);
  const bool is_wide = plan.graph().type(node.inputs[0]).dtype == DType::Int16;
  if (is_wide && !is_plain) return false;
  View a = plan.fitted(plan.view(node.inputs[0]), is_batch ? Fit::Inner : Fit::Rows);
  if (is_wide) a = padded_operand(plan, *a.reshaped({a.rows(), a.columns()}), {}, {true}, {});
  const View b = plan.view(node.inputs[1]);
  const Epilogue epilogue = is_plain && op->result.dtype == DType::Float32
                                ? absorb_epilogue(plan, node.outputs[0], true)
                                : Epilogue{node.outputs[0]};
  const PackedLayer layer = PackedLayer::of(plan, node, op->input, op->result,
                                            {.outputs = b.columns(),
                                             .inputs = a.columns(),
                                             .output_stride = b.strides.back(),
                                             .input_stride = b.strides[b.rank() - 2]});
  if (!is_plain) {
    plan.describe("int16_matmul");
    emit_batch(plan, layer, a, b, plan.result(node.outputs[0], Fit::Rows));
    return true;
  }
  Product product = constant_product(plan, layer, 1, 1, !is_wide);
  product.set_epilogue(plan, epilogue, {});
  plan.describe(product.kernel.prefix + std::string("matmul"));
  emit_rows(plan, std::move(product), a, plan.result(epilogue.result, Fit::Rows));
  return true;
}

}  // namespace plumb::cpu::int8
