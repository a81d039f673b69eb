#include "runtime/backends/cpu/steps/product.h"

#include <algorithm>

#include "runtime/backends/cpu/generic/take.h"
#include "runtime/backends/cpu/panels/steps.h"
#include "runtime/graph/weight_panels.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/indexing.h"

namespace plumb::cpu::panels {
namespace {

static_assert(RoundedRun::length == BlockMatMul::block);

/// The widest tile of `gemm`.
constexpr int64_t strip_columns = 64;
/// With more rows, weights that have been expanded once beat strips that are expanded for each block of rows.
constexpr int64_t most_rows_by_strip = 256;
constexpr int64_t most_expanded_floats = int64_t{1} << 22;

std::optional<WeightPanels> panels_of(const Lowering& plan, ValueId value, bool is_transposed) {
  const Constant* constant = plan.graph().constant(value);
  if (constant == nullptr || constant->format() == nullptr || constant->format()->is_transposed != is_transposed)
    return std::nullopt;
  return WeightPanels::of(*constant->format(), constant->type());
}

Weights from_column(Weights weights, int64_t column) {
  weights.data += column / panel_columns * weights.stride;
  return weights;
}

void finish(const RunContext& context, const Product& product, int64_t row, int64_t column, Rows out, Extent extent) {
  const auto add = [&](ConstRows addend) {
    if (addend.data != nullptr)
      context.kernels.arithmetic(Arithmetic::Add, {out.data, out.stride}, {addend.data, addend.stride}, out, extent);
  };
  const ConstRows residual = context.read(product.residual, row, column);
  add({context.at(product.bias, column), 0});
  if (!product.residual_last) add(residual);
  if (product.activation.function != Function::Identity)
    context.kernels.activate(product.activation, {out.data, out.stride}, out, extent);
  if (product.residual_last) add(residual);
}

/// What the rows are rounded to before they are multiplied.
enum class Rounding { None, Int8, BFloat16 };

Rounding rounding_of(const Lowering& plan, const Node& node, const WeightFormat& format, int64_t rows) {
  if (node.op.as<BlockMatMul>() != nullptr) return Rounding::Int8;
  // Only where the model's own type says that these bits are all that count.
  const bool is_bfloat =
      format.element == WeightElement::BFloat16 && plan.graph().type(node.inputs[0]).dtype == DType::BFloat16;
  return is_bfloat && rows > few_rows && plan.kernels().panels->bfloat != nullptr ? Rounding::BFloat16 : Rounding::None;
}

int64_t paired_panel_size(int64_t depth) { return round_up(depth, 4) * panel_columns / 2; }

void multiply_part(const Weights& weights, Rounding rounding, const RunContext& context, const Product& product,
                   const ProductPart& part) {
  const int64_t rows = part.rows.size();
  const ConstRows in{context.at(product.in, part.rows.first * product.rows.stride), product.rows.stride};
  auto* runs = reinterpret_cast<RoundedRun*>(part.scratch);
  const Kernels& kernels = *context.kernels.panels;
  const auto paired_rows = [&] { return part.scratch + paired_panel_size(weights.depth); };
  if (rounding == Rounding::Int8) kernels.round(in, {rows, weights.depth}, weights.format.element, runs);
  if (rounding == Rounding::BFloat16) kernels.bfloat->pair_rows(in, {rows, weights.depth}, paired_rows());
  // Each few columns are finished while they are in the L1 cache.
  const int64_t columns = round_up(ceil_div(l1_floats / 2, rows), strip_columns);
  for (int64_t first = part.columns.first; first < part.columns.end; first += columns) {
    const Rows out{part.out.as<float>().data + (first - part.columns.first), part.out.stride};
    const Extent extent{rows, std::min(columns, part.columns.end - first)};
    if (rounding == Rounding::Int8) {
      kernels.multiply_rounded(runs, from_column(weights, first), out, extent);
    } else if (rounding == Rounding::BFloat16) {
      kernels.bfloat->multiply(paired_rows(), from_column(weights, first), out, extent, part.scratch);
    } else {
      multiply(context.kernels, in, from_column(weights, first), out, extent, part.scratch);
    }
    finish(context, product, part.rows.first, first, out, extent);
  }
}

Ref emit_expanded(Lowering& plan, const Weights& weights, int64_t columns) {
  const int64_t count = ceil_div(columns, panel_columns);
  const Ref floats = plan.temporary(DType::Float32, {count, weights.depth, panel_columns}).start;
  plan.emit([=, tasks = plan.threads()](const RunContext& context) {
    context.parallel_spans(count, tasks, [&](Span some, float* /*scratch*/) {
      const int64_t column = some.first * panel_columns;
      context.kernels.panels->expand(from_column(weights, column), some.size(),
                                     context.at(floats, column * weights.depth));
    });
  });
  return floats;
}

ProductKernel kernel_for(Lowering& plan, const Weights& weights, Rounding rounding) {
  const bool rounds = rounding != Rounding::None;
  ProductKernel kernel{[=](const RunContext& context, const Product& product, const ProductPart& part) {
                         multiply_part(weights, rounding, context, product, part);
                       },
                       multiply_add_cycles(plan) / (rounds ? 2 : 1)};
  kernel.most_rows = rounds ? most_rounded_rows : most_rows_by_strip;
  if (rounding == Rounding::BFloat16) {
    plan.reserve_scratch(paired_panel_size(weights.depth) + most_rounded_rows / 2 * round_up(weights.depth, 4));
  } else if (rounds) {
    // Each row is then rounded once, and stays in one core's caches from layer to layer.
    kernel.rows_worth_a_thread = 32;
    kernel.scratch_per_row =
        weights.depth / RoundedRun::length * static_cast<int64_t>(sizeof(RoundedRun) / sizeof(float));
  } else {
    plan.reserve_scratch(scratch_for(weights.depth));
  }
  return kernel;
}

std::string step_name(WeightElement element, bool rounds) {
  constexpr const char* formats[] = {"matmul", "matmul.fp16", "matmul.bf16", "matmul.int8", "matmul.int4"};
  return std::string(formats[static_cast<int>(element)]) + (rounds ? ".rounded" : "");
}

}  // namespace

int64_t scratch_for(int64_t depth) { return round_up(depth, 8) * strip_columns; }

void multiply(const cpu::Kernels& kernels, ConstRows in, Weights weights, Rows out, Extent extent, float* scratch) {
  if (extent.rows <= few_rows && (weights.format.element < WeightElement::Int8 || weights.depth % 8 == 0))
    return kernels.panels->multiply_few(in, weights, out, extent);
  Gemm gemm{.in = {in.data, in.stride, weights.depth}, .out = out, .extent = extent};
  if (weights.format.element == WeightElement::Float32) {
    gemm.panels = reinterpret_cast<const float*>(weights.data);
    gemm.panel_stride = weights.stride / static_cast<int64_t>(sizeof(float));
    return kernels.gemm(gemm);
  }
  gemm.panels = scratch;
  gemm.panel_stride = round_up(weights.depth, 8) * panel_columns;
  for (int64_t column = 0; column < extent.columns; column += strip_columns, gemm.out.data += gemm.extent.columns) {
    gemm.extent.columns = std::min(strip_columns, extent.columns - column);
    kernels.panels->expand(from_column(weights, column), ceil_div(gemm.extent.columns, panel_columns), scratch);
    kernels.gemm(gemm);
  }
}

bool lower_product(Lowering& plan, const Node& node) {
  const std::optional<WeightPanels> stored = panels_of(plan, node.inputs[1], false);
  const bool is_of_blocks = node.op.as<BlockMatMul>() != nullptr;
  if (!stored || !plan.computes_in_float32(node) ||
      (is_of_blocks && (!stored->has_blocks() || stored->format.block % RoundedRun::length != 0))) {
    return false;
  }
  const std::byte* storage = plan.graph().constant(node.inputs[1])->storage().bytes();
  const Weights weights{reinterpret_cast<const uint8_t*>(storage), stored->panel_bytes(), stored->depth,
                        stored->format};
  const View left = plan.fitted(plan.view(node.inputs[0]), Fit::Rows);
  const Epilogue epilogue = absorb_epilogue(plan, node.outputs[0]);
  Product product = float_product(plan);
  product.in = left.start;
  product.rows.stride = left.row_stride();
  product.rows.depth = weights.depth;
  product.extent = {left.rows(), stored->outputs};
  const Rounding rounding = rounding_of(plan, node, weights.format, left.rows());
  if (rounding == Rounding::None && left.rows() > most_rows_by_strip && weights.depth % 8 == 0 &&
      weights.depth * stored->outputs <= most_expanded_floats) {
    product.panels = emit_expanded(plan, weights, stored->outputs);
  } else {
    product.kernel = kernel_for(plan, weights, rounding);
  }
  product.bias = plan.dense(node.input(2));
  product.set_epilogue(plan, epilogue, {});
  product.out = RowsRef(plan.result(epilogue.result, Fit::Rows));
  plan.describe(step_name(weights.format.element, rounding != Rounding::None));
  emit_product(plan, std::move(product));
  return true;
}

bool lower_gather(Lowering& plan, const Node& node) {
  const std::optional<WeightPanels> table = panels_of(plan, node.inputs[0], true);
  if (!table || normalize_axis(node.op.as<Gather>()->axis, 2) != 0) return false;
  const Ref picks = emit_picks(plan, node, table->outputs);
  const View rows = plan.temporary(DType::Float32, plan.shape(node.outputs[0]));
  const std::byte* storage = plan.graph().constant(node.inputs[0])->storage().bytes();
  plan.emit([table = *table, storage, picks, out = rows.start, count = rows.rows()](const RunContext& context) {
    for (int64_t i = 0; i < count; ++i)
      table.read(storage, *context.at<int64_t>(picks, i), context.at(out, i * table.depth));
  });
  plan.describe("gather.weights");
  if (plan.is_float32(node.outputs[0])) {
    plan.define(node.outputs[0], rows);
  } else {
    plan.copy(rows, plan.result(node.outputs[0], Fit::Any));
  }
  return true;
}

}  // namespace plumb::cpu::panels
