#include <algorithm>

#include "runtime/backends/cpu/steps/product.h"

namespace plumb::cpu {
namespace {

template <class T>
void multiply(const RunContext& context, const Product& product, const ProductPart& part) {
  const KernelsOf<T>& kernels = context.kernels.of<T>();
  const GemmInput& rows = product.rows;
  const ProductItem& item = part.item;
  const int64_t segments = std::ssize(product.segment_offsets);
  GemmOf<T> gemm{
      .in = {context.at<T>(product.in, item.in), rows.stride, rows.depth, part.rows.first, rows.line, rows.line_stride,
             segments > 1 ? product.segment_offsets.data() : nullptr, segments, rows.adjacent_segments},
      .panel_stride = product.depth() * panel_columns,
      .residual_last = product.residual_last,
      .activation = product.activation};
  RowsOf<const T> from = part.in.as<const T>();
  if (const Prologue& prologue = product.prologue; prologue.scale) {
    T* scaled = reinterpret_cast<T*>(part.scratch);
    kernels.affine({gemm.in.data + part.rows.first * rows.stride, rows.stride}, nullptr,
                   context.at<T>(prologue.scale, item.scale), context.at<T>(prologue.shift), prologue.activation,
                   {scaled, rows.depth}, {part.rows.size(), rows.depth});
    from = {scaled, rows.depth};
  }
  if (from.data != nullptr) gemm.in = {.data = from.data, .stride = from.stride, .depth = rows.depth};

  auto kernel = kernels.gemm;
  if constexpr (std::is_same_v<T, float>) {
    if (dots_pay(context.kernels, {part.rows.size(), product.extent.columns}, product.depth(),
                 rows.depth * rows.adjacent_segments))
      kernel = context.kernels.dots;
  }
  // An activation that takes a pass of its own follows each few columns, while they are in the L1 cache.
  const Function function = product.activation.function;
  const bool own_pass = (function > Function::Clip && (function != Function::HardSwish || !kernels.fuses_hard_swish)) ||
                        product.residual_last;
  const int64_t fitting = l1_bytes * 3 / 2 / (part.rows.size() * static_cast<int64_t>(sizeof(T)));
  const int64_t strips = own_pass ? ceil_div(part.columns.size(), std::max<int64_t>(64, fitting)) : 1;
  for (int64_t index = 0; index < strips; ++index) {
    const Span strip = part_of(part.columns.size(), index, strips, panel_columns);
    const int64_t column = part.columns.first + strip.first;
    gemm.panels = context.at<T>(product.panels, item.panels + column * product.depth());
    gemm.bias = context.at<T>(product.bias, item.bias + column);
    gemm.residual = context.read<T>(product.residual, part.rows.first, item.residual + column);
    gemm.out = {part.out.as<T>().data + strip.first, part.out.stride};
    gemm.extent = {part.rows.size(), strip.size()};
    kernel(gemm);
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

Product float_product(const Lowering& plan) {
  return plan.with_floats([&]<class T>() { return Product{{multiply<T>, multiply_add_cycles(plan), sizeof(T)}}; });
}

}  // namespace plumb::cpu
