#include <algorithm>

#include "runtime/backends/cpu/steps/convolution.h"
#include "runtime/backends/cpu/steps/weights.h"
#include "runtime/backends/cpu/steps/winograd_blocks.h"
#include "runtime/backends/cpu/steps/winograd_filter.h"
#include "runtime/backends/cpu/steps/winograd_parts.h"

namespace plumb::cpu {
namespace {

constexpr int64_t streamed_channels = 64;
/// Per block. Each block reads the whole filter, which fewer tiles would not pay for.
constexpr int64_t fewest_tiles = 30;
constexpr int64_t most_tiles = 64;

int points_of(int size) { return (size + 2) * (size + 2); }

int64_t tiles_of(const ImageNode& conv, int size) {
  return ceil_div(conv.y().output, size) * ceil_div(conv.x().output, size);
}

/// A transformed filter is up to four times as large, so only small ones are kept. The others are transformed as they
/// stream in, a few channels at a time: that is cheaper than reading so much more from memory.
bool keeps_transformed_filter(const Lowering& plan, const ImageNode& conv) {
  const int64_t bytes = points_of(4) * conv.group_inputs() * conv.outputs *
                        plan.with_floats([]<class T>() -> int64_t { return sizeof(T); });
  const bool groups_fill_panels = conv.groups == 1 || conv.group_outputs() % panel_columns == 0;
  return bytes <= plan.kernels().most_kept_filter_bytes && groups_fill_panels;
}

int64_t filter_chunk_size(int size, int64_t channels) { return points_of(size) * panel_point_size(channels); }

/// The matrices from one point on.
template <class T>
PointMatricesOf<T> from_point(PointMatricesOf<T> matrices, int point) {
  matrices.data += matrices.point_stride * point;
  return matrices;
}

Ref transformed_filter(Lowering& plan, const ImageNode& conv, int size) {
  const ValueId filter = conv.node->inputs[1];
  return plan.derived(filter, "winograd " + std::to_string(size), [&] {
    const Tensor panels = panels_of_filter(plan, conv);
    const int64_t inputs = conv.group_inputs();
    Tensor result = Tensor::uninitialized(DType::Float32, {panels.dim(0), filter_chunk_size(size, inputs)});
    for (int64_t panel = 0; panel < panels.dim(0); ++panel) {
      const float* taps = &panels.values<float>()[panel * panels.dim(1) * panel_columns];
      const PointMatrices points = panel_matrices(&result.values<float>()[panel * result.dim(1)], inputs);
      for (int row = 0; row < size + 2; ++row) {
        plan.kernels().winograd_filter(size, taps, inputs * panel_columns, inputs, row,
                                       from_point(points, row * (size + 2)));
      }
    }
    return plan.as_operand(filter, result);
  });
}

template <class T>
struct Winograd : WinogradBlocks {
  using Element = T;

  int size = 4;
  Slide y;
  Slide x;
  View in;
  int64_t inputs = 0;  ///< Per group, as are the outputs.
  int64_t outputs = 0;
  Ref filter;
  bool filter_is_transformed = false;
  WinogradTail tail;
  int64_t chunk = 0;  ///< Input channels that are multiplied at once.

  int64_t chunks() const { return ceil_div(inputs, chunk); }
  int64_t chunk_size() const { return points_of(size) * (block_tiles() * round_up(chunk, panel_columns) + skew); }
  int64_t input_size() const { return chunks() * chunk_size(); }
  int64_t sums_size() const { return filter_chunk_size(size, block_tiles()); }
  int64_t panel_scratch_size() const {
    return sums_size() + (filter_is_transformed ? 0 : filter_chunk_size(size, chunk));
  }

  PointMatricesOf<T> input_matrices(T* data, int64_t index) const {
    return {data + index * chunk_size(), chunk_size() / points_of(size), round_up(chunk, panel_columns)};
  }
  int64_t input_parts(int64_t block) const { return chunks() > 1 ? chunks() : tiles_in(block).size(); }

  void transform_input(const RunContext& context, int64_t block, Span parts, T* input) const {
    const Span chunk_span = chunks() > 1 ? parts : Span{0, 1};
    const Span tile_span = chunks() > 1 ? Span{0, tiles_in(block).size()} : parts;
    const WinogradTiles part{size, y, x, tiles_in(block).first + tile_span.first, tile_span.size()};
    for (int64_t index = chunk_span.first; index < chunk_span.end; ++index) {
      PointMatricesOf<T> to = input_matrices(input, index);
      to.data += tile_span.first * to.row_stride;
      context.kernels.of<T>().winograd_input(
          part,
          {context.at<T>(in.start) + image_of(block) * in.strides[0] + block % groups * inputs + index * chunk,
           in.strides[2]},
          in.strides[1], std::min(chunk, inputs - index * chunk), to);
    }
  }

  void run_panel(const RunContext& context, int64_t block, int64_t panel, T* input, T* scratch) const {
    const WinogradTiles part{size, y, x, tiles_in(block).first, tiles_in(block).size()};
    const PointMatricesOf<T> sums = panel_matrices(scratch, block_tiles());
    const int64_t filter_panel = block % groups * panels + panel;
    if (filter_is_transformed) {
      const PointMatricesOf<T> points =
          panel_matrices(context.at<T>(filter) + filter_panel * filter_chunk_size(size, inputs), inputs);
      // It is read in order, so a short lead is enough.
      context.kernels.of<T>().winograd_multiply({input_matrices(input, 0), points, sums, points_of(size), part.count,
                                                 inputs, false, points.data + 2 * points.point_stride,
                                                 filter_chunk_size(size, inputs)});
    } else {
      multiply_streaming(context.kernels.of<T>(), context.at<T>(filter) + filter_panel * 9 * inputs * panel_columns,
                         input, sums, part.count, scratch + sums_size());
    }
    const int64_t column = block % groups * outputs + panel * panel_columns;
    const int64_t width = std::min<int64_t>(panel_columns, outputs - panel * panel_columns);
    const int64_t first_pixel = image_of(block) * y.output * x.output;
    context.kernels.of<T>().winograd_output(part, sums, tail.output<T>(context, first_pixel, column, width));
    if (tail.needs_own_pass()) finish_tiles(context, part, first_pixel, column, width);
  }

  /// Transforms a row of points of a chunk at a time, which stay in the L1 cache, while the next chunk is
  /// fetched.
  void multiply_streaming(const KernelsOf<T>& kernels, const T* panel, T* input, PointMatricesOf<T> sums,
                          int64_t tile_count, T* scratch) const {
    const PointMatricesOf<T> points = panel_matrices(scratch, chunk);
    const int64_t tap_stride = inputs * panel_columns;
    for (int64_t index = 0; index < chunks(); ++index) {
      const int64_t channels = std::min(chunk, inputs - index * chunk);
      const T* taps = panel + index * chunk * panel_columns;
      const T* next = index + 1 < chunks() ? taps + chunk * panel_columns : panel + 9 * tap_stride;
      const PointMatricesOf<T> tiles = input_matrices(input, index);
      // The products take turns to fetch the next chunk's nine taps.
      const int at_once = size / 2;
      const int64_t share = chunk * panel_columns / at_once;
      for (int turn = 0, point = 0; point < points_of(size); ++turn, point += at_once) {
        const int column = point % (size + 2);
        if (column == 0) kernels.winograd_filter(size, taps, tap_stride, channels, point / (size + 2), points);
        const T* ahead = next + std::min(turn / at_once, 8) * tap_stride + turn % at_once * share;
        kernels.winograd_multiply({from_point(tiles, point), from_point(points, column), from_point(sums, point),
                                   at_once, tile_count, channels, index > 0, ahead, share});
      }
    }
  }

  void finish_tiles(const RunContext& context, const WinogradTiles& part, int64_t first_pixel, int64_t column,
                    int64_t width) const {
    const int64_t per_row = ceil_div(x.output, size);
    for (int64_t tile = part.first; tile < part.first + part.count;) {
      const int64_t count = std::min(per_row - tile % per_row, part.first + part.count - tile);
      const int64_t top = tile / per_row * size;
      const int64_t left = tile % per_row * size;
      const Extent extent{std::min(count * size, x.output - left), width};
      for (int64_t row = top; row < std::min(top + size, y.output); ++row) {
        tail.finish<T>(context, first_pixel + row * x.output + left, column, extent);
      }
      tile += count;
    }
  }
};

double winograd_cycles(const Lowering& plan, const ImageNode& conv, int size) {
  // Fewer tiles wait for their own sums, and storing a row of sums is like this many more inputs.
  constexpr double least_tiles = 5;
  constexpr double storing = 4;
  const Costs& costs = plan.costs();
  const int lanes = plan.lanes();
  const auto tiles = static_cast<double>(tiles_of(conv, size));
  const auto inputs = static_cast<double>(conv.group_inputs());
  const auto input_vectors = static_cast<double>(ceil_div(conv.group_inputs(), lanes));
  const auto output_vectors = static_cast<double>(round_up(conv.group_outputs(), panel_columns)) / lanes;
  // The small tile's products are shorter, and were measured a sixth slower.
  const double multiply_add = costs.multiply_add * (size == 2 ? 1.16 : 1);
  const double multiply = std::max(tiles, least_tiles) * output_vectors * (inputs + storing) * multiply_add;
  const double filter = inputs * output_vectors * (keeps_transformed_filter(plan, conv) ? 1 : costs.winograd_filter);
  const double transforms = tiles * (costs.winograd_input * input_vectors + costs.winograd_output * output_vectors);
  return static_cast<double>(conv.images * conv.groups) * points_of(size) * (multiply + filter + transforms);
}

int best_size(const Lowering& plan, const ImageNode& conv) {
  return winograd_cycles(plan, conv, 2) < winograd_cycles(plan, conv, 4) ? 2 : 4;
}

bool winograd_pays(const Lowering& plan, const ImageNode& conv) {
  const auto suits = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1 && !is_causal(axis);
  };
  if (conv.axes.size() != 2 || !suits(conv.axes[0]) || !suits(conv.axes[1])) return false;
  // Winograd is about twice as quick as the direct form that `dots_pay` compares with.
  const int64_t inputs = conv.group_inputs();
  if (plan.computes_in_float32(*conv.node) &&
      dots_pay(plan.kernels(), {conv.output_pixels(), 2 * conv.group_outputs()}, 9 * inputs, 3 * inputs))
    return false;
  const double cycles = winograd_cycles(plan, conv, best_size(plan, conv)) + winograd_repair_cycles(plan, conv);
  return cycles < direct_cycles(plan, conv) && filter_suits_winograd(plan, conv);
}

}  // namespace

bool emit_winograd(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue) {
  if (!winograd_pays(plan, conv)) return false;
  const Node& node = *conv.node;
  const int size = best_size(plan, conv);
  const bool kept = keeps_transformed_filter(plan, conv);
  const int64_t inputs = conv.group_inputs();
  plan.with_floats([&]<class T>() {
    const Winograd<T> job{
        {conv.images, conv.groups, tiles_of(conv, size), ceil_div(conv.group_outputs(), panel_columns)},
        size,
        conv.y(),
        conv.x(),
        plan.fitted(plan.view(node.inputs[0]).permuted(conv.order), Fit::Inner),
        inputs,
        conv.group_outputs(),
        kept ? transformed_filter(plan, conv, size) : filter_panels(plan, node.inputs[1], conv.groups),
        kept,
        WinogradTail::of(plan, conv, epilogue),
        kept ? inputs : std::min(inputs, streamed_channels)};
    const int64_t fitting = l2_bytes * 3 / 4 / (points_of(size) * inputs * static_cast<int64_t>(sizeof(T))) / 6 * 6;
    plan.describe("winograd");
    emit_winograd_blocks(plan, job, kept ? std::clamp(fitting, fewest_tiles, most_tiles) : most_tiles,
                         winograd_cycles(plan, conv, size));
    const WinogradSpan spans[] = {{size, 3}, {size, 3}};
    emit_winograd_repair(plan, conv, job.in, job.tail, spans);
  });
  return true;
}

}  // namespace plumb::cpu
