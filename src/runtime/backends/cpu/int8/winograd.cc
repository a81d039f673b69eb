#include <algorithm>
#include <array>

#include "runtime/backends/cpu/int8/convolution.h"

namespace plumb::cpu::int8 {
namespace {

constexpr int64_t points = 36;
constexpr int64_t most_chunk_tiles = 32;

/// 24 times the usual transform, but 6 times for the last point. Weights of up to 227 in magnitude stay within int16.
std::array<int, 6> transform_taps(int a, int b, int c) {
  return {6 * a, -4 * (a + b + c), -4 * (a - b + c), a + 2 * b + 4 * c, a - 2 * b + 4 * c, 6 * c};
}

/// Fills one output's column of a panel. Returns false unless the method is exact for its weights.
bool transform_output(const WeightLayout& layout, const uint8_t* weights, int64_t output, int16_t* column) {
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
    int16_t* to = column + input / 2 * 2 * panel_outputs + input % 2;
    for (int64_t x = 0; x < 6; ++x) {
      const std::array<int, 6> line = transform_taps(rows[0][x], rows[1][x], rows[2][x]);
      for (int64_t y = 0; y < 6; ++y) to[(6 * y + x) * point_size] = static_cast<int16_t>(line[y]);
    }
  }
  return 128 * magnitude < 1 << 25;
}

/// [panel][point][pair of inputs][output][2]
Tensor winograd_filter(const WeightLayout& layout, const uint8_t* weights) {
  const int64_t panel_size = points * round_up(layout.inputs, 2) * panel_outputs;
  Tensor packed = Tensor::zeros(DType::Int16, {ceil_div(layout.outputs, panel_outputs), panel_size});
  for (int64_t output = 0; output < layout.outputs; ++output) {
    int16_t* column = &packed.values<int16_t>()[output / panel_outputs * panel_size + output % panel_outputs * 2];
    if (!transform_output(layout, weights, output, column)) return {};
  }
  return packed;
}

/// The work is chunks of tiles times parts of the panels.
struct WinogradJob {
  View in;  ///< Padded to whole tiles, with strides in bytes.
  View out;
  int64_t inputs;
  const uint8_t* filter;
  LayerScaling scaling;
  int64_t across;  ///< Tiles in a row.
  int64_t down;
  int64_t chunks = 1;
  int64_t parts = 1;
  int64_t chunk_tiles = 0;
  int tasks = 1;

  int64_t tiles() const { return in.shape[0] * down * across; }
  int64_t row_bytes() const { return round_up(2 * inputs, 32); }
  // The extra line keeps the points out of each other's cache sets.
  int64_t point_bytes() const { return round_up(chunk_tiles * row_bytes(), 128) + 64; }
  int64_t sum_point_bytes() const { return (chunk_tiles | 1) * panel_outputs * 4; }

  void operator()(const RunContext& context) const {
    context.parallel_spans(chunks * parts, tasks, [&](Span units, float* memory) {
      auto* scratch = reinterpret_cast<uint8_t*>(memory);
      for (int64_t unit = units.first; unit < units.end; ++unit) {
        const Span chunk = part_of(tiles(), unit / parts, chunks, 4);
        if (chunk.size() == 0) continue;
        if (unit == units.first || unit % parts == 0) transform(context, chunk, scratch);
        multiply(context, chunk, part_of(out.columns(), unit % parts, parts, panel_outputs), scratch);
      }
    });
  }

  TilePixels pixels(const RunContext& context, const View& image, int64_t tile) const {
    const int64_t y = tile / across % down * 4;
    const int64_t x = tile % across * 4;
    const int64_t offset = tile / (across * down) * image.strides[0] + y * image.strides[1] + x * image.strides[2];
    return {{context.at<uint8_t>(image.start) + offset, image.strides[2]},
            image.strides[1],
            {std::min<int64_t>(image.shape[1] - y, 4), std::min<int64_t>(image.shape[2] - x, 4)},
            inputs};
  }

  void transform(const RunContext& context, Span chunk, uint8_t* scratch) const {
    for (int64_t i = 0; i < chunk.size(); ++i) {
      kernels_of(context).winograd_input(pixels(context, in, chunk.first + i),
                                         {scratch + i * row_bytes(), point_bytes()});
    }
  }

  void multiply(const RunContext& context, Span chunk, Span columns, uint8_t* scratch) const {
    static constexpr int32_t no_bias[panel_outputs] = {};
    constexpr int64_t sum_row_bytes = int64_t{panel_outputs} * 4;
    const Kernels& kernels = kernels_of(context);
    const uint8_t* starts[most_chunk_tiles + tallest_tile];
    TilePixels results[most_chunk_tiles];
    for (int64_t i = 0; i < chunk.size(); ++i) {
      starts[i] = scratch + i * row_bytes();
      results[i] = pixels(context, out, chunk.first + i);
    }
    std::fill_n(starts + chunk.size(), tallest_tile, scratch);
    uint8_t* sums = scratch + points * point_bytes();
    const Scaling finish = scaling.get(context);
    int64_t offset = 0;
    Product product{.rows = starts,
                    .segment_offsets = &offset,
                    .run_bytes = round_up(2 * inputs, 4),
                    .wide = true,
                    .scaling = {.bias = no_bias}};
    for (int64_t column = columns.first; column < columns.end; column += panel_outputs) {
      const int64_t count = std::min<int64_t>(columns.end - column, panel_outputs);
      product.extent = {chunk.size(), round_up(count, lanes)};
      for (int64_t point = 0; point < points; ++point) {
        offset = point * point_bytes();
        product.panels = filter + (column * points + point * panel_outputs) * product.run_bytes;
        product.out = {sums + point * sum_point_bytes(), sum_row_bytes};
        kernels.product(product);
      }
      for (int64_t i = 0; i < chunk.size(); ++i) {
        TilePixels tile = results[i];
        tile.pixels.data += column;
        tile.channels = count;
        kernels.winograd_output({sums + i * sum_row_bytes, sum_point_bytes()}, finish, column, tile);
      }
    }
  }
};

/// Compares rough cycles for each pair of an input and an output channel.
bool pays(const Kernels& kernels, const Convolution& conv, int64_t tiles) {
  // A real dot product of bytes is faster than this method can be.
  if (kernels.byte_step != 0 && !kernels.pairs_saturate) return false;
  const double transforms =
      8.0 / static_cast<double>(conv.out.columns()) + 14.0 / static_cast<double>(conv.in.columns());
  const double streaming = 12;
  const double direct = static_cast<double>(conv.out.rows()) * 9 / 28;
  return static_cast<double>(tiles) * (1.5 + transforms) + streaming < direct;
}

}  // namespace

bool emit_winograd(Lowering& plan, const Convolution& conv) {
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (conv.axes.size() != 2 || !is_plain(conv.axes[0]) || !is_plain(conv.axes[1]) || conv.groups != 1 ||
      !is_8_bit(conv.out.dtype)) {
    return false;
  }
  const int64_t down = ceil_div(conv.axes[0].output, 4);
  const int64_t across = ceil_div(conv.axes[1].output, 4);
  if (!pays(kernels_of(plan), conv, conv.in.shape[0] * down * across)) return false;
  const PackedLayer& layer = conv.layer;
  const std::optional<Packed> packed =
      layer.packed(plan, "winograd", [&](const uint8_t* weights) { return winograd_filter(layer.weights, weights); });
  if (!packed) return false;

  const OperandForm form = OperandForm::of(kernels_of(plan), conv.in.dtype, true);
  WinogradJob job{padded_operand(plan, conv, form, {4 * down + 2, 4 * across + 2}),
                  conv.out,
                  conv.in.columns(),
                  packed->data,
                  layer.scaling(plan, *packed, form.offset),
                  across,
                  down};
  job.tasks = plan.threads_for(static_cast<double>(conv.out.size() * job.inputs) / 8);
  // The transformed tiles stay in the second cache.
  constexpr int64_t cached_bytes = 192 << 10;
  job.chunk_tiles = std::clamp<int64_t>(cached_bytes / (points * job.row_bytes()) / 4 * 4, 16, most_chunk_tiles);
  job.chunks = ceil_div(job.tiles(), job.chunk_tiles);
  if (job.tiles() >= int64_t{24} * job.tasks) {
    job.chunks = round_up(job.chunks, job.tasks);
  } else {
    job.parts = job.tasks;
  }
  plan.reserve_scratch(points * (job.point_bytes() + job.sum_point_bytes()) / 4);
  plan.describe("int16_winograd");
  plan.emit(std::move(job));
  return true;
}

}  // namespace plumb::cpu::int8
