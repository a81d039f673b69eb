#include <algorithm>

#include "backends/cpu/steps/convolution.h"
#include "backends/cpu/steps/tune.h"
#include "backends/cpu/steps/weights.h"

namespace plumb::cpu {
namespace {

/// Added to each point's matrix, so that the 36 of them do not fall on the same cache sets.
constexpr int64_t skew = 16;

int64_t tiles_of(const ImageNode& conv) {
  return ceil_div(conv.y().output, winograd_tile) * ceil_div(conv.x().output, winograd_tile);
}

/// A transformed filter is four times as large, so only small ones are kept. The others are transformed as they
/// stream in, a few channels at a time: that is cheaper than reading four times as much from memory.
bool keeps_transformed_filter(const Lowering& plan, const ImageNode& conv) {
  return conv.inputs * conv.outputs <= TUNE(WKEEP, 128 * 128) && plan.graph().constant(conv.node->inputs[1]) != nullptr;
}

int64_t filter_chunk_size(int64_t channels) { return winograd_points * (channels * panel_columns + skew); }

PointMatrices filter_matrices(float* data, int64_t channels) {
  return {data, channels * panel_columns + skew, panel_columns};
}

Ref transformed_filter(Lowering& plan, const ImageNode& conv) {
  const ValueId filter = conv.node->inputs[1];
  return plan.derived(filter, "winograd", [&] {
    const Constant& constant = *plan.graph().constant(filter);
    const Tensor panels = constant.packing() == Packing::FilterPanels ? constant.storage()
                                                                      : pack(Packing::FilterPanels, constant.tensor());
    Tensor result = Tensor::uninitialized(DType::Float32, {panels.dim(0), filter_chunk_size(conv.inputs)});
    for (int64_t panel = 0; panel < panels.dim(0); ++panel) {
      plan.kernels().winograd_filter(&panels.values<float>()[panel * panels.dim(1) * panel_columns],
                                     conv.inputs * panel_columns, conv.inputs,
                                     filter_matrices(&result.values<float>()[panel * result.dim(1)], conv.inputs));
    }
    return result;
  });
}

/// For each block of tiles: transforms the input, and then for each panel of outputs multiplies and transforms back.
struct Winograd {
  Slide y;
  Slide x;
  View in;
  int64_t inputs = 0;
  int64_t outputs = 0;
  Ref filter;
  bool filter_is_transformed = false;
  Ref bias;
  RowsRef residual;
  bool residual_last = false;
  Activation activation;
  RowsRef out;

  int64_t tiles = 0;
  int64_t blocks = 1;  ///< Per image.
  int64_t chunk = 0;   ///< Input channels that are multiplied at once.
  int64_t tasks = 1;
  Ref shared_input;  ///< If set, the threads work on one block together and divide the panels.

  int64_t block_tiles() const { return ceil_div(tiles, blocks); }
  int64_t chunks() const { return ceil_div(inputs, chunk); }
  int64_t panels() const { return ceil_div(outputs, panel_columns); }
  int64_t chunk_size() const { return winograd_points * (block_tiles() * round_up(chunk, panel_columns) + skew); }
  int64_t input_size() const { return chunks() * chunk_size(); }
  int64_t sums_size() const { return filter_chunk_size(block_tiles()); }
  int64_t panel_scratch_size() const { return sums_size() + (filter_is_transformed ? 0 : filter_chunk_size(chunk)); }

  PointMatrices input_matrices(float* data, int64_t index) const {
    return {data + index * chunk_size(), chunk_size() / winograd_points, round_up(chunk, panel_columns)};
  }
  WinogradTiles tiles_in(int64_t block) const {
    const Span span = part_of(tiles, block % blocks, blocks);
    return {y, x, span.first, span.size()};
  }

  void operator()(const Context& context) const {
    if (!shared_input) {
      return context.parallel_spans(in.shape[0] * blocks, tasks, [&](Span span, float* scratch) {
        float* input = scratch + panel_scratch_size();
        for (int64_t block = span.first; block < span.end; ++block) {
          transform_input(context, block, {0, chunks()}, {0, tiles_in(block).count}, input);
          for (int64_t panel = 0; panel < panels(); ++panel) run_panel(context, block, panel, input, scratch);
        }
      });
    }
    float* input = context.at(shared_input);
    for (int64_t block = 0; block < in.shape[0] * blocks; ++block) {
      const int64_t count = tiles_in(block).count;
      context.parallel_spans(chunks() > 1 ? chunks() : count, tasks, [&](Span span, float*) {
        chunks() > 1 ? transform_input(context, block, span, {0, count}, input)
                     : transform_input(context, block, {0, 1}, span, input);
      });
      context.parallel(panels(),
                       [&](int64_t panel, float* scratch) { run_panel(context, block, panel, input, scratch); });
    }
  }

  void transform_input(const Context& context, int64_t block, Span chunk_span, Span tile_span, float* input) const {
    const WinogradTiles part{y, x, tiles_in(block).first + tile_span.first, tile_span.size()};
    for (int64_t index = chunk_span.first; index < chunk_span.end; ++index) {
      PointMatrices to = input_matrices(input, index);
      to.data += tile_span.first * to.row_stride;
      context.kernels.winograd_input(
          part, {context.at(in.start) + block / blocks * in.strides[0] + index * chunk, in.strides[2]}, in.strides[1],
          std::min(chunk, inputs - index * chunk), to);
    }
  }

  void run_panel(const Context& context, int64_t block, int64_t panel, float* input, float* scratch) const {
    const WinogradTiles part = tiles_in(block);
    const PointMatrices sums = filter_matrices(scratch, block_tiles());
    const int64_t panel_size = filter_is_transformed ? filter_chunk_size(inputs) : 9 * inputs * panel_columns;
    float* weights = context.at(filter) + panel * panel_size;
    for (int64_t index = 0; index < chunks(); ++index) {
      const int64_t channels = std::min(chunk, inputs - index * chunk);
      const PointMatrices matrices = filter_matrices(filter_is_transformed ? weights : scratch + sums_size(), chunk);
      if (!filter_is_transformed) {
        context.kernels.winograd_filter(weights + index * chunk * panel_columns, inputs * panel_columns, channels,
                                        matrices);
      }
      // A streamed filter is fetched a panel ahead; a kept one is read in order, so a short lead is enough.
      const int64_t share = panel_size / chunks();
      const float* ahead = filter_is_transformed ? weights + TUNE(WLEAD, 2) * matrices.point_stride
                                                 : weights + panel_size + index * share;
      context.kernels.winograd_multiply(input_matrices(input, index), matrices, sums, part.count, channels, index > 0,
                                        ahead, share);
    }
    const int64_t column = panel * panel_columns;
    const int64_t first_pixel = block / blocks * y.output * x.output;
    const bool clips = activation.function == Function::Clip;
    context.kernels.winograd_output(
        part, sums,
        {context.write(out, first_pixel, column), std::min<int64_t>(panel_columns, outputs - column),
         context.at(bias.plus_floats(column)),
         residual_last ? ConstRows{} : context.read(residual, first_pixel, column), clips ? activation : Activation{}});
    if (activation.function > Function::Clip || residual_last) finish_tiles(context, part, first_pixel, column);
  }

  /// The part of the epilogue that the output transform does not do.
  void finish_tiles(const Context& context, const WinogradTiles& part, int64_t first_pixel, int64_t column) const {
    const int64_t per_row = ceil_div(x.output, winograd_tile);
    for (int64_t tile = part.first; tile < part.first + part.count;) {
      const int64_t count = std::min(per_row - tile % per_row, part.first + part.count - tile);
      const int64_t top = tile / per_row * winograd_tile;
      const int64_t left = tile % per_row * winograd_tile;
      const Extent extent{std::min(count * winograd_tile, x.output - left),
                          std::min<int64_t>(panel_columns, outputs - column)};
      for (int64_t row = top; row < std::min(top + winograd_tile, y.output); ++row) {
        const int64_t pixel = first_pixel + row * x.output + left;
        const Rows rows = context.write(out, pixel, column);
        if (activation.function > Function::Clip)
          context.kernels.activate(activation, {rows.data, rows.stride}, rows, extent);
        if (!residual_last) continue;
        context.kernels.arithmetic(Arithmetic::Add, {rows.data, rows.stride},
                                   {context.read(residual, pixel, column).data, residual.stride}, rows, extent);
      }
      tile += count;
    }
  }
};

void choose_blocks(Lowering& plan, Winograd& job, double cycles) {
  const int64_t images = job.in.shape[0];
  const int threads = plan.threads_for(cycles);
  job.chunk = job.filter_is_transformed ? job.inputs : std::min<int64_t>(job.inputs, TUNE(WCHUNK, 32));
  const int64_t fitting = TUNE(WINB, 49152) / (winograd_points * job.inputs) / 6 * 6;
  job.blocks =
      ceil_div(job.tiles, job.filter_is_transformed ? std::clamp<int64_t>(fitting, TUNE(WMINT, 18), TUNE(WMAXT, 24))
                                                    : TUNE(WFLYT, 64));
  if (threads == 1) return;
  job.tasks = threads;
  if (images * job.blocks >= threads || job.panels() < threads) {
    if (images % threads != 0) job.blocks = std::min(job.tiles, round_up(job.blocks, threads));
    job.tasks = images * job.blocks;
  } else {
    job.shared_input = plan.temporary(DType::Float32, {job.input_size()}).start;
  }
}

/// By the cycles that the kernels take per vector.
double winograd_cycles(const Lowering& plan, const ImageNode& conv) {
  const int lanes = plan.kernels().lanes;
  const auto tiles = static_cast<double>(tiles_of(conv));
  const auto inputs = static_cast<double>(conv.inputs);
  const auto input_vectors = static_cast<double>(ceil_div(conv.inputs, lanes));
  const auto output_vectors = static_cast<double>(round_up(conv.outputs, panel_columns)) / lanes;
  const double multiply = std::max(tiles, 4.0) * winograd_points * output_vectors * (inputs + 4) / 2;
  const double filter = inputs * output_vectors * (keeps_transformed_filter(plan, conv) ? 20 : 60);
  return static_cast<double>(conv.images) * (multiply + filter + tiles * (130 * input_vectors + 110 * output_vectors));
}

}  // namespace

bool winograd_pays(const Lowering& plan, const ImageNode& conv) {
  const auto suits = [](const WindowAxis& axis) { return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1; };
  if (conv.axes.size() != 2 || conv.groups != 1 || !suits(conv.axes[0]) || !suits(conv.axes[1])) return false;
  const int64_t vectors = conv.images * conv.output_pixels() * ceil_div(conv.outputs, plan.kernels().lanes);
  return winograd_cycles(plan, conv) < static_cast<double>(vectors) * static_cast<double>(9 * conv.inputs) / 2 &&
         TUNE(WINO, 1);
}

void emit_winograd(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue) {
  const Node& node = *conv.node;
  const bool kept = keeps_transformed_filter(plan, conv);
  Winograd job{
      .y = conv.y(),
      .x = conv.x(),
      .in = plan.fitted(plan.view(node.inputs[0]).permuted(conv.order), Fit::Inner),
      .inputs = conv.inputs,
      .outputs = conv.outputs,
      .filter = kept ? transformed_filter(plan, conv) : filter_panels(plan, node.inputs[1], 1),
      .filter_is_transformed = kept,
      .bias = plan.dense(node.input(2)),
      .residual = residual_rows(plan, epilogue, conv.order),
      .residual_last = epilogue.residual_last,
      .activation = epilogue.activation,
      .out = RowsRef(plan.result(epilogue.result, Fit::Rows, conv.order)),
      .tiles = tiles_of(conv),
  };
  choose_blocks(plan, job, winograd_cycles(plan, conv));
  plan.reserve_scratch(job.panel_scratch_size() + (job.shared_input ? 0 : job.input_size()));
  plan.describe("winograd", 18.0 * static_cast<double>(conv.images * conv.output_pixels()) *
                                static_cast<double>(conv.inputs * conv.outputs));
  plan.emit(std::move(job));
}

}  // namespace plumb::cpu
