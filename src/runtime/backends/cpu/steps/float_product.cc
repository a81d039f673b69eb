#include <algorithm>

#include "runtime/backends/cpu/steps/product.h"

namespace plumb::cpu {
namespace {

void multiply(const RunContext& context, const Product& product, const ProductPart& block) {
  const auto& [item, row_span, columns, out, scratch, in] = block;
  const GemmInput& rows = product.rows;
  const Prologue& prologue = product.prologue;
  ConstRows from = in.as<const float>();
  Gemm gemm;
  gemm.in = rows;
  gemm.in.segment_offsets = product.segment_offsets.size() > 1 ? product.segment_offsets.data() : nullptr;
  gemm.in.segments = std::ssize(product.segment_offsets);
  if (prologue.scale) {
    context.kernels.affine(context.read({product.in.plus_floats(item.in), rows.stride}, row_span.first), nullptr,
                           context.at(prologue.scale) + item.scale, context.at(prologue.shift), prologue.activation,
                           {scratch, rows.depth}, {row_span.size(), rows.depth});
    from = {scratch, rows.depth};
  }
  if (from.data != nullptr) {
    gemm.in.data = from.data;
    gemm.in.stride = from.stride;
  } else {
    gemm.in.data = context.at(product.in) + item.in;
    gemm.in.first_row = row_span.first;
  }
  gemm.panel_stride = product.depth() * panel_columns;
  gemm.residual_last = product.residual_last;
  gemm.activation = product.activation;

  const bool by_dots = dots_pay(context.kernels, {row_span.size(), product.extent.columns}, product.depth(),
                                rows.depth * rows.adjacent_segments);
  // An activation that takes a pass of its own follows each few columns, while they are in the L1 cache.
  const bool own_pass = product.activation.function > Function::Clip || product.residual_last;
  const int64_t parts =
      own_pass ? ceil_div(columns.size(), std::max<int64_t>(64, l1_floats * 3 / 2 / row_span.size())) : 1;
  for (int64_t index = 0; index < parts; ++index) {
    const Span part = part_of(columns.size(), index, parts, panel_columns);
    const int64_t column = columns.first + part.first;
    gemm.panels = context.at(product.panels) + item.panels + column * product.depth();
    gemm.bias = context.at(product.bias.plus_floats(item.bias + column));
    gemm.residual = context.read({product.residual.start.plus_floats(item.residual), product.residual.stride},
                                 row_span.first, column);
    gemm.out = {out.as<float>().data + part.first, out.stride};
    gemm.extent = {row_span.size(), part.size()};
    (by_dots ? context.kernels.dots : context.kernels.gemm)(gemm);
  }
}

}  // namespace

bool dots_pay(const Kernels& kernels, Extent extent, int64_t depth, int64_t run) {
  if (2 * extent.columns > kernels.lanes || depth == 0 || depth > longest_dot) return false;
  // In multiply-adds, of which `gemm` needs one per element of each row. Each column's weights are gathered first.
  constexpr int64_t finishing = 10;
  const int64_t per_result = depth / run * ceil_div(run, kernels.lanes) + finishing;
  return extent.columns * (round_up(extent.rows, 8) * per_result + 2 * depth) < extent.rows * depth * 3 / 4;
}

Product float_product(const Lowering& plan) { return {{multiply, multiply_add_cycles(plan)}}; }

}  // namespace plumb::cpu
