#include <algorithm>
#include <numeric>

#include "runtime/backends/cpu/int8/convolution.h"
#include "runtime/core/format.h"

namespace plumb::cpu::int8 {
namespace {

/// `Depthwise::weights`, or none if they are not all of type `T`.
template <class T>
Tensor pack_taps(const WeightLayout& layout, const uint8_t* weights, int64_t kernel_width, Extent lane) {
  const int64_t per_lane = sizeof(T) == 1 ? 4 : lane.rows * lane.columns;
  const int64_t across = ceil_div(kernel_width, lane.columns);
  Tensor packed = Tensor::zeros(DTypeOf<T>::value,
                                {ceil_div(layout.taps / kernel_width, lane.rows), across, layout.outputs, per_lane});
  const std::span<T> values = packed.values<T>();
  for (int64_t tap = 0; tap < layout.taps; ++tap) {
    const int64_t y = tap / kernel_width;
    const int64_t x = tap % kernel_width;
    const int64_t first = (y / lane.rows * across + x / lane.columns) * layout.outputs * per_lane +
                          y % lane.rows * lane.columns + x % lane.columns;
    for (int64_t channel = 0; channel < layout.outputs; ++channel) {
      const int weight = layout.at(weights, channel, tap, 0);
      if (weight != static_cast<T>(weight)) return {};
      values[first + channel * per_lane] = static_cast<T>(weight);
    }
  }
  return packed;
}

Packed packed_taps(const Lowering& plan, const PackedLayer& layer, Depthwise& shape) {
  for (Extent& lane = shape.lane_taps = kernels_of(plan).lane_taps;; lane = {1, 1}) {
    const auto pack = lane.rows * lane.columns > 2 ? pack_taps<int8_t> : pack_taps<int16_t>;
    const std::optional<Packed> packed =
        layer.packed(plan, format("depthwise {} {} {}", shape.x.kernel, lane.rows, lane.columns),
                     [&](const uint8_t* weights) { return pack(layer.weights, weights, shape.x.kernel, lane); });
    if (packed) return *packed;
  }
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
  const Packed packed = packed_taps(plan, layer, shape);
  const OperandForm form = OperandForm::of(kernels_of(plan), layer.zero_point.dtype, false);
  shape.weights = packed.data;
  shape.flip = form.flip;
  const int64_t ring_size = shape.ring_rows * Depthwise::block_vectors * shape.positions * lanes;
  const auto slide = [shape, ring_size, zero_point = layer.zero_point,
                      scaling = layer.scaling(plan, packed, form.offset)](const RunContext& context,
                                                                          const WindowPart& part) {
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
    rows.tap_rows = reinterpret_cast<const void**>(part.scratch + ring_size);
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
          ring_size + 2 * (shape.y.kernel + 2)};
}

}  // namespace plumb::cpu::int8
