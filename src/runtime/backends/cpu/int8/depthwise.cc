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

struct DepthwiseJob {
  Depthwise shape;
  LayerScaling scaling;
  ZeroPoint zero_point;
  Ref in;
  Ref out;
  int64_t image_stride;
  int64_t images;
  int64_t bands;
  int64_t ring_size;
  int tasks;

  void operator()(const RunContext& context) const {
    context.parallel_spans(images * bands, tasks, [&](Span units, float* scratch) {
      Depthwise rows = shape;
      rows.scaling = scaling.get(context);
      rows.padding = static_cast<uint8_t>(zero_point.level(context));
      rows.ring = reinterpret_cast<int32_t*>(scratch);
      rows.tap_rows = reinterpret_cast<const int32_t**>(scratch + ring_size);
      for (int64_t unit = units.first; unit < units.end; ++unit) {
        const Span band = part_of(shape.y.output, unit % bands, bands);
        rows.first_row = band.first;
        rows.row_count = band.size();
        rows.in.data = context.at<uint8_t>(in) + unit / bands * image_stride;
        rows.out.data = context.at<uint8_t>(out) + unit / bands * shape.y.output * shape.x.output * shape.out.stride;
        kernels_of(context).depthwise(rows);
      }
    });
  }
};

}  // namespace

bool emit_depthwise(Lowering& plan, const Convolution& conv) {
  const int64_t channels = conv.in.columns();
  if (conv.axes.size() > 2 || conv.groups != channels || conv.out.columns() != channels || channels < lanes ||
      !is_8_bit(conv.out.dtype)) {
    return false;
  }
  const auto [y, x, row_stride, pixel_stride] = Plane::of(conv.axes, conv.in);
  Depthwise shape{.y = y,
                  .x = x,
                  .channels = channels,
                  .in = {nullptr, pixel_stride},
                  .in_row_stride = row_stride,
                  .flip = flip_of(conv.in.dtype),
                  .out = {nullptr, conv.out.row_stride()}};
  shape.strip = round_up(ceil_div(x.output, ceil_div(x.output, Depthwise::widest_strip)), Depthwise::tile_pixels);
  shape.spacing = std::gcd(x.stride, 2 * x.dilation);
  shape.positions = ((shape.strip - 1) * x.stride + (x.kernel - 1) / 2 * 2 * x.dilation) / shape.spacing + 1;
  shape.ring_rows = (y.kernel - 1) * y.dilation + 1;
  constexpr double largest_ring = 1 << 16;
  if (static_cast<double>(shape.ring_rows) * static_cast<double>(shape.positions) > largest_ring) return false;

  const PackedLayer& layer = conv.layer;
  const Packed packed = *layer.packed(plan, format("depthwise {}", x.kernel), [&](const uint8_t* weights) {
    return paired_taps(layer.weights, weights, shape.x.kernel);
  });
  shape.weights = reinterpret_cast<const int16_t*>(packed.data);
  const int tasks = plan.threads_for(static_cast<double>(conv.out.size() * layer.weights.taps) / 4);
  // Each block of channels passes over a band, which should stay in the second cache.
  constexpr int64_t band_bytes = 192 << 10;
  const int64_t images = conv.in.shape[0];
  const int64_t bands =
      round_up(ceil_div((conv.in.size() + conv.out.size()) / images, band_bytes), ceil_div(tasks, images));
  const int64_t ring_size = shape.ring_rows * Depthwise::block_vectors * shape.positions * lanes;
  plan.reserve_scratch(ring_size + 2 * y.kernel);
  plan.describe("int8_depthwise");
  plan.emit(DepthwiseJob{shape, layer.scaling(plan, packed, -lowest_level(conv.in.dtype)), layer.zero_point,
                         conv.in.start, conv.out.start, conv.in.strides[0], images,
                         std::min(bands, ceil_div(y.output, 3)), ring_size, tasks});
  return true;
}

}  // namespace plumb::cpu::int8
