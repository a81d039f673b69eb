#include <algorithm>

#include "runtime/backends/cpu/steps/convolution.h"
#include "runtime/backends/cpu/steps/winograd_filter.h"
#include "runtime/backends/cpu/steps/winograd_parts.h"

// F(4, 3) along the last axis. The filter is cut into segments of three neighbouring taps, the last of a row padded
// with zeros, and the segments' channels together make the depth of six products.
namespace plumb::cpu {
namespace {

constexpr int points = 6;
constexpr int64_t tile_pixels = 4;
constexpr int64_t segment_taps = 3;
/// The transformed filter is kept, and is at least twice as large as its source.
constexpr int64_t most_weights = int64_t{1} << 18;
constexpr int64_t fewest_inputs = 16;
constexpr int64_t fewest_tiles = 24;
constexpr int64_t most_tiles = 48;
/// Segments are multiplied together up to this depth.
constexpr int64_t pass_depth = 128;

struct LineWinograd {
  std::vector<WindowAxis> axes;
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t row_segments = 0;  ///< In one row of the filter.
  int64_t segments = 0;
  int64_t line_tiles = 0;
  int64_t tiles = 0;

  View in;
  Ref filter;
  WinogradTail tail;
  int64_t blocks = 1;
  int64_t tasks = 1;

  explicit LineWinograd(const ImageNode& conv)
      : axes(conv.axes),
        inputs(conv.inputs),
        outputs(conv.outputs),
        row_segments(ceil_div(x().kernel, segment_taps)),
        segments(conv.taps() / x().kernel * row_segments),
        line_tiles(ceil_div(x().output, tile_pixels * x().dilation) * x().dilation),
        tiles(conv.images * conv.output_pixels() / x().output * line_tiles) {}

  const WindowAxis& x() const { return axes.back(); }
  int64_t panels() const { return ceil_div(outputs, panel_columns); }
  int64_t block_tiles() const { return ceil_div(tiles, blocks); }
  int64_t pass_segments() const { return ceil_div(segments, ceil_div(segments * inputs, pass_depth)); }
  int64_t panel_size(int64_t rows) const { return points * panel_point_size(rows); }
  PointMatrices input_matrices(float* data) const {
    const int64_t row_size = round_up(pass_segments() * inputs, panel_columns);
    return {data, block_tiles() * row_size + skew, row_size};
  }
  int64_t sums_size() const { return panels() * panel_size(block_tiles()); }
  PointMatrices sums_of(float* scratch, int64_t panel) const {
    return panel_matrices(scratch + panel * panel_size(block_tiles()), block_tiles());
  }

  double cycles(const Lowering& plan) const {
    const Costs& costs = plan.costs();
    const auto output_vectors = static_cast<double>(panels() * panel_columns) / plan.kernels().lanes;
    const auto input_vectors = static_cast<double>(segments * ceil_div(inputs, plan.kernels().lanes));
    // Its products load their sums again for each pass, and were measured a tenth slower.
    const double multiply = 1.1 * costs.multiply_add * static_cast<double>(segments * inputs);
    return static_cast<double>(tiles) * points *
           (output_vectors * multiply + (output_vectors + input_vectors) * costs.winograd_output);
  }

  /// Calls `body(line, run, place)` for the tiles of each line, with the place of the first in the block.
  template <class Body>
  void for_each_run(Span block, const Body& body) const {
    for (int64_t tile = block.first; tile < block.end;) {
      const int64_t line = tile / line_tiles;
      const int64_t count = std::min(block.end, (line + 1) * line_tiles) - tile;
      const int64_t phase = tile % x().dilation;
      const int64_t first = (tile % line_tiles - phase) * tile_pixels + phase;
      body(line, LineTiles{first, phase, x().dilation, x().output, count}, tile - block.first);
      tile += count;
    }
  }

  /// Where the input line starts that a row of the filter meets, unless that is padding.
  std::optional<int64_t> input_line(int64_t line, int64_t filter_row) const {
    int64_t offset = 0;
    for (size_t i = axes.size() - 1; i-- > 0; line /= axes[i].output, filter_row /= axes[i].kernel) {
      const WindowAxis& axis = axes[i];
      const int64_t at = line % axis.output * axis.stride - axis.pad_begin + filter_row % axis.kernel * axis.dilation;
      if (at < 0 || at >= axis.input) return std::nullopt;
      offset += at * in.strides[i + 1];
    }
    return offset + line * in.strides[0];
  }

  void operator()(const RunContext& context) const {
    context.parallel_spans(blocks, tasks, [&](Span span, float* scratch) {
      for (int64_t index = span.first; index < span.end; ++index) {
        const Span block = part_of(tiles, index, blocks);
        for (int64_t first = 0; first < segments; first += pass_segments()) {
          multiply(context, block, {first, std::min(segments, first + pass_segments())}, scratch);
        }
        finish(context, block, scratch);
      }
    });
  }

  void multiply(const RunContext& context, Span block, Span pass, float* scratch) const {
    const PointMatrices rows = input_matrices(scratch + sums_size());
    for_each_run(block, [&](int64_t line, const LineTiles& run, int64_t place) {
      for (int64_t segment = pass.first; segment < pass.end; ++segment) {
        const std::optional<int64_t> start = input_line(line, segment / row_segments);
        const int64_t first = run.first - x().pad_begin + segment % row_segments * segment_taps * run.dilation;
        PointMatrices to = rows;
        to.data += place * rows.row_stride + (segment - pass.first) * inputs;
        context.kernels.line_input({first, run.phase, run.dilation, start ? x().input : 0, run.count},
                                   {context.at(in.start) + start.value_or(0), in.strides[axes.size()]}, inputs, to);
      }
    });
    const int64_t depth = pass.size() * inputs;
    float* weights =
        context.at(filter) + pass.first / pass_segments() * panels() * panel_size(pass_segments() * inputs);
    for (int64_t panel = 0; panel < panels(); ++panel, weights += panel_size(depth)) {
      const PointMatrices matrices = panel_matrices(weights, depth);
      const std::span<const float> ahead =
          fetch_ahead(context, block, pass.first / pass_segments() * panels() + panel,
                      {weights + matrices.point_stride, static_cast<size_t>(panel_size(depth))});
      context.kernels.winograd_multiply({rows, matrices, sums_of(scratch, panel), points, block.size(), depth,
                                         pass.first > 0, ahead.data(), std::ssize(ahead)});
    }
  }

  /// What a block's product number `turn` fetches. A small filter stays cached, and then it is the output transform
  /// that would wait for memory.
  std::span<const float> fetch_ahead(const RunContext& context, Span block, int64_t turn,
                                     std::span<const float> weights) const {
    const RowsRef& rows = turn == 0 && tail.residual.start ? tail.residual : tail.out;
    if (turn > 1 || points * segments * inputs * outputs > l2_floats) return weights;
    const auto first_pixel = [&](int64_t tile) {
      return tile / line_tiles * x().output + std::min(x().output, tile % line_tiles * tile_pixels);
    };
    const int64_t first = first_pixel(block.first);
    return {context.read(rows, first).data, static_cast<size_t>((first_pixel(block.end) - first) * rows.stride)};
  }

  void finish(const RunContext& context, Span block, float* scratch) const {
    for_each_run(block, [&](int64_t line, const LineTiles& run, int64_t place) {
      const int64_t pixel = line * run.width;
      for (int64_t column = 0; column < outputs; column += panel_columns) {
        PointMatrices sums = sums_of(scratch, column / panel_columns);
        sums.data += place * sums.row_stride;
        context.kernels.line_output(
            run, sums, tail.output(context, pixel, column, std::min<int64_t>(panel_columns, outputs - column)));
      }
      if (tail.needs_own_pass()) finish_pixels(context, pixel, run);
    });
  }

  void finish_pixels(const RunContext& context, int64_t line_start, LineTiles run) const {
    const auto finish_span = [&](int64_t first, int64_t count) {
      count = std::min(count, run.width - first);
      if (count > 0) tail.finish(context, line_start + first, 0, {count, outputs});
    };
    while (run.count > 0) {
      // With all their phases, tiles cover adjacent pixels.
      const int64_t whole = run.phase == 0 ? run.count - run.count % run.dilation : 0;
      const int64_t count = whole > 0 ? whole : std::min(run.count, run.dilation - run.phase);
      if (whole > 0) finish_span(run.first, whole * tile_pixels);
      for (int64_t i = 0; whole == 0 && i < tile_pixels; ++i) finish_span(run.first + i * run.dilation, count);
      run.first += (run.phase + count) * tile_pixels - run.phase;
      run.phase = 0;
      run.count -= count;
    }
  }

  /// [pass][panel][point][segment, input][panel_columns], in the order in which it is read.
  Tensor transformed(const Kernels& kernels, const Tensor& source) const {
    const int64_t tap_size = inputs * panel_columns;
    const int64_t pass_size = panels() * panel_size(pass_segments() * inputs);
    Tensor result = Tensor::zeros(DType::Float32, {ceil_div(segments, pass_segments()), pass_size});
    // A segment is the first row of a 3x3 filter, whose first row of points is what one dimension needs.
    std::vector<float> taps(9 * tap_size);
    for (int64_t segment = 0; segment < segments; ++segment) {
      const int64_t pass = segment / pass_segments();
      const int64_t depth = std::min(pass_segments(), segments - pass * pass_segments()) * inputs;
      const int64_t column = segment % row_segments * segment_taps;
      const int64_t first_tap = segment / row_segments * x().kernel + column;
      std::fill_n(taps.begin(), segment_taps * tap_size, 0.0F);
      for (int64_t panel = 0; panel < panels(); ++panel) {
        std::copy_n(&source.values<float>()[panel * source.dim(1) * panel_columns + first_tap * tap_size],
                    std::min(segment_taps, x().kernel - column) * tap_size, taps.begin());
        const int64_t start = pass * pass_size + panel * panel_size(depth) + segment % pass_segments() * tap_size;
        kernels.winograd_filter(tile_pixels, taps.data(), tap_size, inputs, 0,
                                panel_matrices(&result.values<float>()[start], depth));
      }
    }
    return result;
  }
};

/// A signal that is not padded here has often been given its past by an earlier node, or by the caller.
bool may_be_causal(const ImageNode& conv) {
  const WindowAxis& x = conv.axes.back();
  return is_causal(x) || (x.pad_begin == 0 && conv.output_pixels() == x.output);
}

bool line_winograd_pays(const Lowering& plan, const ImageNode& conv) {
  const int64_t depth = conv.taps() * conv.inputs;
  if (conv.groups != 1 || conv.inputs < fewest_inputs || conv.axes.back().stride != 1 ||
      conv.axes.back().kernel < segment_taps || depth * conv.outputs > most_weights || may_be_causal(conv) ||
      dots_pay(plan.kernels(), {conv.output_pixels(), conv.outputs}, depth, conv.inputs)) {
    return false;
  }
  const LineWinograd job(conv);
  return job.tiles >= fewest_tiles &&
         job.cycles(plan) + winograd_repair_cycles(plan, conv) < direct_cycles(plan, conv) &&
         filter_suits_winograd(plan, conv);
}

}  // namespace

bool emit_line_winograd(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue) {
  if (!line_winograd_pays(plan, conv)) return false;
  const ValueId filter = conv.node->inputs[1];
  LineWinograd job(conv);
  job.in = plan.fitted(plan.view(conv.node->inputs[0]).permuted(conv.order), Fit::Inner);
  job.filter = plan.derived(filter, "line winograd",
                            [&] { return job.transformed(plan.kernels(), panels_of_filter(plan, conv)); });
  job.tail = WinogradTail::of(plan, conv, epilogue);
  const int threads = plan.threads_for(job.cycles(plan));
  const int64_t tile_size = points * (job.pass_segments() * conv.inputs + conv.outputs);
  const int64_t fitting = std::clamp(l2_floats / tile_size / 6 * 6, fewest_tiles, most_tiles);
  job.blocks = std::min(job.tiles, round_up(ceil_div(job.tiles, fitting), threads));
  job.tasks = threads == 1 ? 1 : std::min<int64_t>(job.blocks, int64_t{8} * threads);
  plan.reserve_scratch(job.sums_size() + points * job.input_matrices(nullptr).point_stride);
  plan.describe("line_winograd");
  plan.emit(job);
  const WinogradSpan spans[] = {{tile_pixels, job.row_segments * segment_taps}};
  emit_winograd_repair(plan, conv, job.in, job.tail, spans);
  return true;
}

}  // namespace plumb::cpu
