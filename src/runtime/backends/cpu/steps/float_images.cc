#include "runtime/backends/cpu/steps/convolution.h"
#include "runtime/backends/cpu/steps/weights.h"
#include "runtime/ops/pool.h"

namespace plumb::cpu {
namespace {

Product pack(Lowering& plan, const ImageNode& conv) {
  Product product = float_product(plan);
  product.panels = filter_panels(plan, conv.node->inputs[1], conv.groups);
  product.bias = plan.dense(conv.node->input(2));
  return product;
}

View operand(Lowering& plan, const ImageNode& conv, const Product& /*product*/, const View& input) {
  return padded_input(plan, input, conv.axes);
}

bool slides(const Lowering& /*plan*/, const ImageNode& window) { return window.keeps_channels_apart(); }

WindowKernel window_kernel(Lowering& plan, const ImageNode& window, Activation activation) {
  const WindowRows whole{.kind = window_kind(window), .y = window.y(), .x = window.x(), .activation = activation};
  const RowsRef weights(window.is_pool ? Ref{} : taps_by_channels(plan, window), window.outputs);
  const auto slide = [whole, weights, bias = plan.dense(window.node->input(2))](const RunContext& context,
                                                                                const WindowPart& part) {
    context.kernels.window({whole.kind, whole.y, whole.x, part.rows.first, part.rows.size(), part.channels.size(),
                            part.in.as<const float>(), part.in_row_stride, part.ring, part.out.as<float>(),
                            context.read(weights, 0, part.channels.first),
                            context.at(bias.plus_floats(part.channels.first)), whole.activation});
  };
  return {slide, window.is_pool ? "pool" : "depthwise",
          static_cast<double>(window.taps()) * plan.costs().window_tap + cycles_per_element(plan, activation)};
}

bool winograd(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue) {
  return emit_winograd(plan, conv, epilogue) || emit_line_winograd(plan, conv, epilogue);
}

}  // namespace

const ImageFormat float_images = {true, pack, operand, slides, window_kernel, winograd};

WindowKind window_kind(const ImageNode& window) {
  const auto* pool = window.node->op.as<Pool>();
  if (pool == nullptr) return WindowKind::Depthwise;
  if (pool->kind == PoolKind::Max) return WindowKind::Max;
  return pool->count_padding ? WindowKind::AverageWithPadding : WindowKind::Average;
}

Ref taps_by_channels(Lowering& plan, const ImageNode& window) {
  return arranged(plan, window.node->inputs[1], "taps by channels", [&](const View& filter) {
    return filter.reshaped({window.outputs, window.taps()})->permuted({1, 0});
  });
}

}  // namespace plumb::cpu
