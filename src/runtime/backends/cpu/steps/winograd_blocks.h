#pragma once

#include <algorithm>

#include "runtime/backends/cpu/lowering.h"

namespace plumb::cpu {

/// The driver of Winograd's algorithm in two dimensions, for every kind of numbers. For each block of tiles it has the
/// input transformed, and then each panel of outputs multiplied and transformed back.
struct WinogradBlocks {
  int64_t images = 1;
  int64_t groups = 1;
  int64_t tiles = 0;   ///< Per image.
  int64_t panels = 0;  ///< Per group.
  int64_t blocks = 1;  ///< Per image and group.

  /// The groups of one block come in turn, since they share cache lines and pages.
  int64_t all_blocks() const { return images * blocks * groups; }
  int64_t image_of(int64_t block) const { return block / (blocks * groups); }
  int64_t block_tiles() const { return ceil_div(tiles, blocks); }
  Span tiles_in(int64_t block) const { return part_of(tiles, block / groups % blocks, blocks); }
};

/// A `Job` is a `WinogradBlocks` with the kernels: `transform_input` for some of a block's `input_parts`, and
/// `run_panel`. Their memory takes `input_size` and `panel_scratch_size` of its `Element`.
template <class Job>
void emit_winograd_blocks(Lowering& plan, Job job, int64_t most_tiles, double cycles) {
  using Element = typename Job::Element;
  const auto floats_for = [](int64_t count) { return ceil_div(count * static_cast<int64_t>(sizeof(Element)), 4); };
  const int64_t threads = plan.threads_for(cycles);
  const int64_t maps = job.images * job.groups;
  job.blocks = ceil_div(job.tiles, most_tiles);
  if (maps * job.blocks < threads && job.panels >= threads) {
    // The threads work on one block together, and divide the panels.
    const Ref input = plan.temporary(DType::Float32, {floats_for(job.input_size())}).start;
    plan.reserve_scratch(floats_for(job.panel_scratch_size()));
    return plan.emit([job, input, threads](const RunContext& context) {
      for (int64_t block = 0; block < job.all_blocks(); ++block) {
        context.parallel_spans(job.input_parts(block), threads, [&](Span parts, float*) {
          job.transform_input(context, block, parts, context.at<Element>(input));
        });
        context.parallel(job.panels, [&](int64_t panel, float* scratch) {
          job.run_panel(context, block, panel, context.at<Element>(input), reinterpret_cast<Element*>(scratch));
        });
      }
    });
  }
  if (maps % threads != 0) job.blocks = std::min(job.tiles, round_up(job.blocks, threads));
  const int64_t tasks = threads == 1 ? 1 : std::min(job.all_blocks(), std::max(job.images * job.blocks, 4 * threads));
  plan.reserve_scratch(floats_for(job.panel_scratch_size() + job.input_size()));
  plan.emit([job, tasks](const RunContext& context) {
    context.parallel_spans(job.all_blocks(), tasks, [&](Span span, float* memory) {
      auto* scratch = reinterpret_cast<Element*>(memory);
      Element* input = scratch + job.panel_scratch_size();
      for (int64_t block = span.first; block < span.end; ++block) {
        job.transform_input(context, block, {0, job.input_parts(block)}, input);
        for (int64_t panel = 0; panel < job.panels; ++panel) job.run_panel(context, block, panel, input, scratch);
      }
    });
  });
}

}  // namespace plumb::cpu
