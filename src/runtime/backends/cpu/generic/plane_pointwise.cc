#include <algorithm>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/steps/image.h"
#include "runtime/backends/cpu/steps/matrix_copy.h"
#include "runtime/ops/window_rules.h"

// From planes to planes, a 1x1 Conv is the product of its filter and the image, and no channel has to move.
namespace plumb::cpu {

bool lower_plane_pointwise(Lowering& plan, const Node& node) {
  // With more channels, moving them costs little beside the product. A block of so many fits the L1 cache.
  constexpr int64_t most_inputs = 64;
  constexpr int64_t block = 8 * int64_t{panel_columns};
  const std::optional<ImageNode> conv = ImageNode::of(plan, &node);
  if (!conv || !conv->is_pointwise() || conv->outputs == 1 || !plan.computes_in_float32(node)) return false;
  const int rank = static_cast<int>(conv->order.size());
  const Ints order = permute(conv->order, layout_permutation(rank, Layout::ChannelsLast, Layout::ChannelsFirst));
  const View in = plan.view(node.inputs[0]).permuted(order);
  const std::optional<View> home = plan.home(node.outputs[0]);
  const int64_t pixels = conv->output_pixels();
  const int64_t inputs = conv->inputs;
  const int64_t outputs = conv->outputs;
  if (!in.fits(Fit::Dense) || !home || !home->permuted(order).fits(Fit::Dense) || inputs > most_inputs ||
      pixels < block)
    return false;

  const int64_t blocks = ceil_div(pixels, block);
  plan.reserve_scratch(inputs * block);
  plan.describe("pointwise");
  plan.emit([=, from = in.start, filter = plan.dense(node.inputs[1]), bias = plan.dense(node.input(2)),
             to = plan.result(node.outputs[0], Fit::Dense, order).start, images = conv->images,
             tasks = plan.threads_for(in.size() * outputs, multiply_add_cycles(plan))](const RunContext& context) {
    const Kernels& kernels = context.kernels;
    context.parallel_spans(images * blocks, tasks, [&](Span parts, float* panels) {
      for (int64_t part = parts.first; part < parts.end; ++part) {
        // The last block is cut short, and its panel filled with zeros.
        const int64_t first = part % blocks * block;
        const Extent extent{outputs, std::min(block, pixels - first)};
        if (extent.columns < block) std::fill_n(panels, inputs * block, 0.0F);
        const float* x = context.at(from, part / blocks * inputs * pixels + first);
        for (int64_t i = 0; i < extent.columns; i += panel_columns) {
          copy_matrix(kernels, sizeof(float), x + i, {pixels}, panels + i * inputs, {panel_columns},
                      {inputs, std::min<int64_t>(panel_columns, extent.columns - i)});
        }
        const Rows y{context.at(to, part / blocks * outputs * pixels + first), pixels};
        kernels.gemm({.in = {context.at(filter), inputs, inputs},
                      .panels = panels,
                      .panel_stride = inputs * panel_columns,
                      .out = y,
                      .extent = extent});
        if (bias) kernels.arithmetic(Arithmetic::Add, {y.data, y.stride}, {context.at(bias), 1, true}, y, extent);
      }
    });
  });
  return true;
}

}  // namespace plumb::cpu
