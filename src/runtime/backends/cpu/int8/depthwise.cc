#include <algorithm>
#include <numeric>

#include "runtime/backends/cpu/int8/convolution.h"
#include "runtime/core/format.h"

namespace plumb::cpu::int8 {
namespace {

Tensor paired_taps(const WeightLayout& layout, const uint8_t* weights, int64_t kernel_width) {
  const int64_t pairs = ceil_div(kernel_width, 2);
  Tensor packed = Tensor::zeros(DType::Int16, {layout.taps / kernel_width, pairs, layout.outputs, 2});
  const std::span<int16_t> values = packed.values<int16_t>();
  for (int64_t tap = 0; tap < layout.taps; ++tap) {
    const int64_t x = tap % kernel_width;
    const int64_t pair = tap / kernel_width * pairs + x / 2;
    for (int64_t channel = 0; channel < layout.outputs; ++channel) {
      values[(pair * layout.outputs + channel) * 2 + x % 2] = static_cast<int16_t>(layout.at(weights, channel, tap, 0));
    }
  }
  return packed;
}

Depthwise strips_of(const ImageNode& conv) {
  const Slide x = conv.x();
  Depthwise shape{.y = conv.y(), .x = x, .all_channels = conv.outputs};
  shape.strip = round_up(ceil_div(x.output, ceil_div(x.output, Depthwise::longest_strip)), Depthwise::tile_pixels);
  shape.spacing = std::gcd(x.stride, 2 * x.dilation);
  shape.positions = ((shape.strip - 1) * x.stride + (x.kernel - 1) / 2 * 2 * x.dilation) / shape.spacing + 1;
  shape.ring_rows = (shape.y.kernel - 1) * shape.y.dilation + 1;
  return shape;
}

}  // namespace

bool suits_depthwise(const Lowering& plan, const ImageNode& conv) {
  constexpr double largest_ring = 1 << 16;
  const Depthwise shape = strips_of(conv);
  return conv.groups == conv.inputs && conv.outputs == conv.inputs && conv.inputs >= lanes &&
         is_8_bit(plan.graph().type(conv.node->outputs[0]).dtype) &&
         static_cast<double>(shape.ring_rows) * static_cast<double>(shape.positions) <= largest_ring;
}

WindowKernel depthwise_kernel(Lowering& plan, const ImageNode& conv, Activation /*none*/) {
  const PackedLayer layer = layer_of(plan, conv);
  Depthwise shape = strips_of(conv);
  const Packed packed = *layer.packed(plan, format("depthwise {}", shape.x.kernel), [&](const uint8_t* weights) {
    return paired_taps(layer.weights, weights, shape.x.kernel);
  });
  shape.weights = reinterpret_cast<const int16_t*>(packed.data);
  shape.flip = flip_of(layer.zero_point.dtype);
  const int64_t ring_size = shape.ring_rows * Depthwise::block_vectors * shape.positions * lanes;
  const auto slide = [shape, ring_size, zero_point = layer.zero_point,
                      scaling = layer.scaling(plan, packed, -quant_min(layer.zero_point.dtype))](
                         const RunContext& context, const WindowPart& part) {
    Depthwise rows = shape;
    rows.first_row = part.rows.first;
    rows.row_count = part.rows.size();
    rows.first_channel = part.channels.first;
    rows.channels = part.channels.size();
    rows.in = part.in.as<const uint8_t>();
    rows.in_row_stride = part.in_row_stride;
    rows.in_ring = part.ring;
    rows.out = part.out.as<uint8_t>();
    rows.scaling = scaling.get(context);
    rows.padding = static_cast<uint8_t>(zero_point.q(context));
    rows.ring = reinterpret_cast<int32_t*>(part.scratch);
    rows.tap_rows = reinterpret_cast<const int32_t**>(part.scratch + ring_size);
    kernels_of(context).depthwise(rows);
  };
  // No part may be left with less than a vector.
  constexpr int64_t unit = int64_t{4} * panel_outputs;
  const bool splits = (conv.outputs - 1) % unit + 1 >= lanes;
  // Each part lays out again the rows that it shares with the one before.
  return {slide,
          "int8_depthwise",
          static_cast<double>(conv.taps()) * plan.costs().int8_window_tap,
          1,
          splits ? unit : conv.outputs,
          4 * (shape.y.kernel - 1) / shape.y.stride + 1,
          ring_size + 2 * shape.y.kernel};
}

}  // namespace plumb::cpu::int8
