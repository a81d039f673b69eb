#include "runtime/backends/cpu/steps/product.h"

#include <algorithm>

namespace plumb::cpu {
namespace {

/// In a block. Fewer rows would not pay for reading the weights.
constexpr int64_t fewest_rows = 48;
constexpr int64_t most_rows = 256;
/// Shorter tasks would lose over 1% to their own set-up.
constexpr double cycles_per_task = 50'000;

struct Tiling {
  int64_t row_blocks = 1;
  int64_t column_blocks = 1;
  int64_t tasks = 1;
  int64_t row_unit = 1;
};

Tiling choose_tiling(const Lowering& plan, const Product& product) {
  const Extent extent = product.extent;
  // Overlapping windows share their elements.
  const int64_t row_size =
      product.segment_offsets.size() > 1 ? std::min(product.depth(), 2 * product.rows.stride) : product.depth();
  // Weights that stay in the L2 cache are read again for each few rows, which then stay in the first.
  // Others come from further away, so they meet as many rows as the L2 cache holds.
  const int64_t block_size =
      (product.weight_bytes() <= l2_bytes / 2 ? l1_bytes : l2_bytes) / product.kernel.element_size;
  const int64_t block_rows = std::clamp<int64_t>(block_size / std::max<int64_t>(row_size, 1), fewest_rows, most_rows);

  Tiling tiling;
  tiling.row_blocks = ceil_div(extent.rows, product.kernel.most_rows > 0 ? product.kernel.most_rows : block_rows);
  const int threads = plan.threads_for(product.cycles(plan));
  if (threads == 1) return tiling;

  const int64_t panels = ceil_div(extent.columns, panel_columns);
  const int64_t items = std::ssize(product.items);
  const bool few_rows =
      extent.rows * items <
      std::max<int64_t>(std::min(extent.columns, product.kernel.rows_worth_a_thread * threads), 6 * threads);
  // More tasks than threads let a quick thread help a slow one, but each costs a little.
  const auto wanted =
      threads * static_cast<int64_t>(std::clamp(product.cycles(plan) / (threads * cycles_per_task), 1.0, 8.0));
  if (few_rows && panels >= threads) {
    // The threads divide the weights between them, and each reads all the rows.
    tiling.column_blocks = std::min(panels, product.kernel.scratch_per_row > 0
                                                ? threads
                                                : round_up(ceil_div(wanted, tiling.row_blocks * items), threads));
  } else if (items < 4 * threads && items % threads != 0) {
    tiling.row_blocks = std::min(extent.rows, round_up(tiling.row_blocks, threads));
  }
  tiling.tasks = std::min(tiling.row_blocks * tiling.column_blocks * items, 8 * wanted);
  return tiling;
}

}  // namespace

void Product::set_epilogue(Lowering& plan, const Epilogue& epilogue, const Ints& order) {
  residual = residual_rows(plan, epilogue, order);
  residual_last = epilogue.residual_last;
  activation = epilogue.activation;
}

double Product::cycles(const Lowering& plan) const {
  // With few rows, the time goes to loading the weights.
  const int64_t outputs = std::max<int64_t>(extent.rows, 4) * round_up(extent.columns, plan.lanes());
  return static_cast<double>(outputs * std::ssize(items)) *
         (static_cast<double>(depth()) * kernel.multiply_add_cycles + cycles_per_element(plan, activation));
}

void emit_product(Lowering& plan, Product product) {
  Tiling tiling = choose_tiling(plan, product);
  if (product.extent.rows >= 2 * tiling.row_blocks * product.kernel.row_unit) tiling.row_unit = product.kernel.row_unit;
  const int64_t block_rows = ceil_div(product.extent.rows, tiling.row_blocks) + tiling.row_unit;
  plan.reserve_scratch(block_rows * product.kernel.scratch_per_row);
  plan.emit([product = std::move(product), tiling](const RunContext& context) {
    const int64_t items = std::ssize(product.items);
    context.parallel_spans(
        tiling.row_blocks * tiling.column_blocks * items, tiling.tasks, [&](Span blocks, float* scratch) {
          for (int64_t block = blocks.first; block < blocks.end; ++block) {
            const ProductItem& item = product.items[block % items];
            const Span rows =
                part_of(product.extent.rows, block / items % tiling.row_blocks, tiling.row_blocks, tiling.row_unit);
            const Span columns = part_of(product.extent.columns, block / (items * tiling.row_blocks),
                                         tiling.column_blocks, panel_columns);
            product.run(context, {item, rows, columns,
                                  context.any_rows(product.out, rows.first, item.out + columns.first), scratch});
          }
        });
  });
}

}  // namespace plumb::cpu
