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
  const RowsRef weights(window.is_pool ? Ref{} : taps_by_channels(plan, window), window.outputs);
  return plan.with_floats([&]<class T>() {
    const auto slide = [kind = window_kind(window), y = window.y(), x = window.x(), weights,
                        bias = plan.dense(window.node->input(2)),
                        activation](const RunContext& context, const WindowPart& part) {
      const KernelsOf<T>& kernels = context.kernels.of<T>();
      const Span channels = part.channels;
      kernels.window({kind, y, x, part.rows.first, part.rows.size(), channels.size(), part.in.as<const T>(),
                      part.in_row_stride, part.ring, part.out.as<T>(), context.read<T>(weights, 0, channels.first),
                      context.at<T>(bias, channels.first), activation});
      if (part.sums != nullptr)
        kernels.sum_columns(part.out.as<const T>(), {part.rows.size() * x.output, channels.size()}, part.sums);
    };
    const double cycles =
        static_cast<double>(window.taps()) * plan.costs().window_tap + cycles_per_element(plan, activation);
    return WindowKernel{.slide = slide,
                        .name = window.is_pool ? "pool" : "depthwise",
                        .cycles_per_output = cycles * sizeof(T) / sizeof(float),
                        .element_size = sizeof(T),
                        .row_unit = plan.kernels().of<T>().window_rows};
  });
}

bool winograd(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue) {
  if constexpr (!has_part("winograd")) return false;
  return emit_winograd(plan, conv, epilogue) ||
         (plan.computes_in_float32(*conv.node) && emit_line_winograd(plan, conv, epilogue));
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
