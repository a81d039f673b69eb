#include <algorithm>
#include <array>

#include "runtime/backends/cpu/int8/convolution.h"
#include "runtime/backends/cpu/steps/winograd_blocks.h"

namespace plumb::cpu::int8 {
namespace {

constexpr int64_t points = 36;
constexpr int64_t most_tiles = 32;

/// 24 times the usual transform, but 6 times for the last point. Weights of up to 227 in magnitude stay within int16.
std::array<int, 6> transform_taps(int a, int b, int c) {
  return {6 * a, -4 * (a + b + c), -4 * (a - b + c), a + 2 * b + 4 * c, a - 2 * b + 4 * c, 6 * c};
}

/// Fills one output's column of a panel. Returns false unless the method is exact for its weights.
bool transform_output(const WeightLayout& layout, const uint8_t* weights, int64_t output, int64_t per_step,
                      int16_t* column) {
  const int64_t point_size = round_up(layout.inputs, 2) * panel_outputs;
  int64_t magnitude = 0;
  for (int64_t input = 0; input < layout.inputs; ++input) {
    std::array<int, 9> taps{};
    for (int tap = 0; tap < 9; ++tap) {
      taps[tap] = layout.at(weights, output, tap, input);
      if (std::abs(taps[tap]) > INT16_MAX / 144) return false;
      magnitude += std::abs(taps[tap]);
    }
    const std::array rows = {transform_taps(taps[0], taps[1], taps[2]), transform_taps(taps[3], taps[4], taps[5]),
                             transform_taps(taps[6], taps[7], taps[8])};
    int16_t* to = column + input / per_step * per_step * panel_outputs + input % per_step;
    for (int64_t x = 0; x < 6; ++x) {
      const std::array<int, 6> line = transform_taps(rows[0][x], rows[1][x], rows[2][x]);
      for (int64_t y = 0; y < 6; ++y) to[(6 * y + x) * point_size] = static_cast<int16_t>(line[y]);
    }
  }
  return 128 * magnitude < 1 << 25;
}

/// [panel][point][step][output][inputs per step]
Tensor winograd_filter(const WeightLayout& layout, const uint8_t* weights, int64_t per_step) {
  const int64_t panel_size = points * round_up(layout.inputs, 2) * panel_outputs;
  Tensor packed = Tensor::zeros(DType::Int16, {ceil_div(layout.outputs, panel_outputs), panel_size});
  for (int64_t output = 0; output < layout.outputs; ++output) {
    int16_t* column =
        &packed.values<int16_t>()[output / panel_outputs * panel_size + output % panel_outputs * per_step];
    if (!transform_output(layout, weights, output, per_step, column)) return {};
  }
  return packed;
}

struct Winograd : WinogradBlocks {
  using Element = uint8_t;

  View in;  ///< int16, padded to whole tiles.
  View out;
  const uint8_t* filter;
  LayerScaling scaling;
  int64_t across;  ///< Tiles in a row.

  int64_t row_bytes() const { return round_up(2 * in.columns(), 32); }
  // The extra line keeps the points out of each other's cache sets.
  int64_t point_bytes() const { return round_up(block_tiles() * row_bytes(), 128) + 64; }
  int64_t sum_point_bytes() const { return (block_tiles() | 1) * panel_outputs * 4; }
  int64_t input_size() const { return points * point_bytes(); }
  int64_t panel_scratch_size() const { return points * sum_point_bytes(); }
  int64_t input_parts(int64_t block) const { return tiles_in(block).size(); }

  /// Calls `body(place, pixels)` for some of a block's tiles, in the input or the output.
  template <class Body>
  void for_each_tile(const RunContext& context, const View& image, int64_t block, Span places, const Body& body) const {
    const auto size = static_cast<int64_t>(size_of(image.dtype));
    uint8_t* data = context.at<uint8_t>(image.start) + image_of(block) * image.strides[0] * size;
    const int64_t first = tiles_in(block).first + places.first;
    for (int64_t place = places.first, y = first / across * 4, x = first % across * 4; place < places.end; ++place) {
      body(place, TilePixels{{data + (y * image.strides[1] + x * image.strides[2]) * size, image.strides[2] * size},
                             image.strides[1] * size,
                             {std::min<int64_t>(image.shape[1] - y, 4), std::min<int64_t>(image.shape[2] - x, 4)},
                             image.columns()});
      x = x + 4 < 4 * across ? x + 4 : 0;
      if (x == 0) y += 4;
    }
  }

  void transform_input(const RunContext& context, int64_t block, Span places, uint8_t* input) const {
    for_each_tile(context, in, block, places, [&](int64_t place, const TilePixels& tile) {
      kernels_of(context).winograd_input(tile, {input + place * row_bytes(), point_bytes()});
    });
  }

  void run_panel(const RunContext& context, int64_t block, int64_t panel, const uint8_t* input, uint8_t* sums) const {
    static constexpr int32_t no_bias[panel_outputs] = {};
    constexpr int64_t sum_row_bytes = int64_t{panel_outputs} * 4;
    const int64_t count = tiles_in(block).size();
    const int64_t column = panel * panel_outputs;
    const int64_t width = std::min<int64_t>(out.columns() - column, panel_outputs);
    const uint8_t* starts[most_tiles + tallest_tile];
    for (int64_t i = 0; i < count + tallest_tile; ++i) starts[i] = input + (i < count ? i * row_bytes() : 0);
    int64_t offset = 0;
    Gemm gemm{.rows = starts,
              .segment_offsets = &offset,
              .run_bytes = round_up(2 * in.columns(), 4),
              .as_int16 = true,
              .extent = {count, round_up(width, lanes)},
              .scaling = {.bias = no_bias}};
    for (int64_t point = 0; point < points; ++point, offset += point_bytes() / 2) {
      gemm.panels = filter + (column * points + point * panel_outputs) * gemm.run_bytes;
      gemm.out = {sums + point * sum_point_bytes(), sum_row_bytes};
      kernels_of(context).product(gemm);
    }
    const Scaling finish = scaling.get(context);
    for_each_tile(context, out, block, {0, count}, [&](int64_t place, TilePixels tile) {
      tile.pixels.data += column;
      tile.channels = width;
      kernels_of(context).winograd_output({sums + place * sum_row_bytes, sum_point_bytes()}, finish, column, tile);
    });
  }
};

double winograd_cycles(const Costs& costs, const ImageNode& conv, int64_t tiles) {
  // Reading the larger filter from memory takes as long as this many more tiles.
  constexpr int64_t streaming = 8;
  const auto inputs = static_cast<double>(conv.inputs);
  const auto outputs = static_cast<double>(conv.outputs);
  return static_cast<double>(conv.images * (tiles + streaming) * points) * inputs * outputs * costs.int16_multiply_add +
         static_cast<double>(conv.images * tiles) *
             (inputs * costs.int16_winograd_input + outputs * costs.int16_winograd_output);
}

}  // namespace

bool emit_winograd(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  const Kernels& kernels = kernels_of(plan);
  // A real dot product of bytes is faster than this method can be.
  if (conv.axes.size() != 2 || !std::ranges::all_of(conv.axes, is_plain) || conv.groups != 1 ||
      !is_8_bit(plan.graph().type(epilogue.result).dtype) || kernels.has_dot_product) {
    return false;
  }
  std::vector<WindowAxis> axes = conv.axes;
  for (WindowAxis& axis : axes) axis.output = round_up(axis.output, 4);
  const int64_t tiles = axes[0].output * axes[1].output / 16;
  const double cycles = winograd_cycles(plan.costs(), conv, tiles);
  const auto products =
      static_cast<double>(conv.images * conv.output_pixels() * 9) * static_cast<double>(conv.inputs * conv.outputs);
  if (cycles >= products * plan.costs().int8_multiply_add) return false;
  const PackedLayer layer = layer_of(plan, conv);
  const std::optional<Packed> packed = layer.packed(
      plan, "winograd " + std::to_string(kernels.int16_step),
      [&](const uint8_t* weights) { return winograd_filter(layer.weights, weights, kernels.int16_step / 2); });
  if (!packed) return false;

  const OperandForm form = OperandForm::of(kernels, layer.zero_point.dtype, true);
  const Winograd job{
      {conv.images, 1, tiles, ceil_div(conv.outputs, panel_outputs)},
      padded_operand(plan, plan.view(conv.node->inputs[0]).permuted(conv.order), layer.zero_point, form, axes),
      plan.result(epilogue.result, Fit::Rows, conv.order),
      packed->data,
      layer.scaling(plan, *packed, form.offset),
      axes[1].output / 4};
  plan.describe("int16_winograd");
  emit_winograd_blocks(
      plan, job, std::clamp<int64_t>(l2_bytes * 3 / 4 / (points * job.row_bytes()) / 4 * 4, 16, most_tiles), cycles);
  return true;
}

}  // namespace plumb::cpu::int8
