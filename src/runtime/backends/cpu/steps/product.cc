#include "runtime/backends/cpu/steps/product.h"

#include <algorithm>

#include "runtime/backends/cpu/steps/cache_sizes.h"

namespace plumb::cpu {
namespace {

constexpr int64_t fewest_rows = 48;
constexpr int64_t most_rows = 256;
constexpr double cycles_per_task = 50'000;

struct Tiling {
  int64_t row_blocks = 1;
  int64_t column_blocks = 1;
  int64_t tasks = 1;
};

Tiling choose_tiling(const Lowering& plan, const Product& product) {
  const Extent extent = product.extent;
  const int64_t weights = product.depth() * extent.columns;
  // Overlapping windows share their elements.
  const int64_t row_size =
      product.segment_offsets.size() > 1 ? std::min(product.depth(), 2 * product.rows.stride) : product.depth();
  // Weights that stay in the second-level cache are read again for each few rows, which then stay in the first.
  // Others come from further away, so they meet as many rows as the second-level cache holds.
  const int64_t block_size = weights <= second_level_floats / 2 ? first_level_floats : second_level_floats;
  const int64_t block_rows = std::clamp<int64_t>(block_size / std::max<int64_t>(row_size, 1), fewest_rows, most_rows);

  Tiling tiling;
  tiling.row_blocks = ceil_div(extent.rows, block_rows);
  const int threads = plan.threads_for(product.cycles(plan.kernels()));
  if (threads == 1) return tiling;

  const int64_t panels = ceil_div(extent.columns, panel_columns);
  const int64_t items = std::ssize(product.items);
  const bool few_rows = extent.rows * items < extent.columns || extent.rows * items < 6 * threads;
  // More tasks than threads let a quick thread help a slow one, but each costs a little.
  const auto wanted = threads * static_cast<int64_t>(
                                    std::clamp(product.cycles(plan.kernels()) / (threads * cycles_per_task), 1.0, 8.0));
  if (few_rows && panels >= threads) {
    // The threads divide the weights between them, and each reads all the rows.
    tiling.column_blocks = std::min(
        panels, product.prologue.scale ? threads : round_up(ceil_div(wanted, tiling.row_blocks * items), threads));
  } else if (items < 4 * threads && items % threads != 0) {
    tiling.row_blocks = std::min(extent.rows, round_up(tiling.row_blocks, threads));
  }
  tiling.tasks = std::min(tiling.row_blocks * tiling.column_blocks * items, 8 * wanted);
  return tiling;
}

}  // namespace

bool dots_pay(const Kernels& kernels, Extent extent, int64_t depth, int64_t run) {
  if (2 * extent.columns > kernels.lanes || depth == 0 || depth > longest_dot) return false;
  // In multiply-adds, of which `gemm` needs one per element of each row. Each column's weights are gathered first.
  constexpr int64_t finishing = 10;
  const int64_t per_result = depth / run * ceil_div(run, kernels.lanes) + finishing;
  return extent.columns * (round_up(extent.rows, 8) * per_result + 2 * depth) < extent.rows * depth * 3 / 4;
}

void Product::set_epilogue(Lowering& plan, const Epilogue& epilogue, const Ints& order) {
  residual = residual_rows(plan, epilogue, order);
  residual_last = epilogue.residual_last;
  activation = epilogue.activation;
}

double Product::cycles(const Kernels& kernels) const {
  // With few rows, the time goes to loading the weights.
  const auto outputs = static_cast<double>(std::max<int64_t>(extent.rows, 4) * round_up(extent.columns, kernels.lanes));
  return outputs * static_cast<double>(items.size()) *
         (static_cast<double>(depth()) / (2 * kernels.lanes) + cycles_per_element(activation));
}

void Product::run(const RunContext& context, const Item& item, Span row_span, Span columns, Rows to, float* scratch,
                  ConstRows from) const {
  Gemm gemm;
  gemm.in = rows;
  gemm.in.segment_offsets = segment_offsets.size() > 1 ? segment_offsets.data() : nullptr;
  gemm.in.segments = std::ssize(segment_offsets);
  if (prologue.scale) {
    context.kernels.affine(context.read({in.plus_floats(item.in), rows.stride}, row_span.first), nullptr,
                           context.at(prologue.scale) + item.scale, context.at(prologue.shift), prologue.activation,
                           {scratch, rows.depth}, {row_span.size(), rows.depth});
    from = {scratch, rows.depth};
  }
  if (from.data != nullptr) {
    gemm.in.data = from.data;
    gemm.in.stride = from.stride;
  } else {
    gemm.in.data = context.at(in) + item.in;
    gemm.in.first_row = row_span.first;
  }
  gemm.panel_stride = depth() * panel_columns;
  gemm.residual_last = residual_last;
  gemm.activation = activation;

  const bool by_dots =
      dots_pay(context.kernels, {row_span.size(), extent.columns}, depth(), rows.depth * rows.adjacent_segments);
  // An activation that takes a pass of its own follows each few columns, while they are in the first-level cache.
  const bool own_pass = activation.function > Function::Clip || residual_last;
  const int64_t parts =
      own_pass ? ceil_div(columns.size(), std::max<int64_t>(64, first_level_floats * 3 / 2 / row_span.size())) : 1;
  for (int64_t index = 0; index < parts; ++index) {
    const Span part = part_of(columns.size(), index, parts, panel_columns);
    const int64_t column = columns.first + part.first;
    gemm.panels = context.at(panels) + item.panels + column * depth();
    gemm.bias = context.at(bias.plus_floats(item.bias + column));
    gemm.residual = context.read({residual.start.plus_floats(item.residual), residual.stride}, row_span.first, column);
    gemm.out = {to.data + part.first, to.stride};
    gemm.extent = {row_span.size(), part.size()};
    (by_dots ? context.kernels.dots : context.kernels.gemm)(gemm);
  }
}

void emit_product(Lowering& plan, Product product) {
  const Tiling tiling = choose_tiling(plan, product);
  plan.reserve_scratch(product.scratch_size(ceil_div(product.extent.rows, tiling.row_blocks)));
  plan.emit([product = std::move(product), tiling](const RunContext& context) {
    const int64_t items = std::ssize(product.items);
    context.parallel_spans(
        tiling.row_blocks * tiling.column_blocks * items, tiling.tasks, [&](Span blocks, float* scratch) {
          for (int64_t block = blocks.first; block < blocks.end; ++block) {
            const Product::Item& item = product.items[block % items];
            const Span rows = part_of(product.extent.rows, block / items % tiling.row_blocks, tiling.row_blocks);
            const Span columns = part_of(product.extent.columns, block / (items * tiling.row_blocks),
                                         tiling.column_blocks, panel_columns);
            const Rows to =
                context.write({product.out.start.plus_floats(item.out), product.out.stride}, rows.first, columns.first);
            product.run(context, item, rows, columns, to, scratch);
          }
        });
  });
}

}  // namespace plumb::cpu
