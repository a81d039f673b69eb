#include <algorithm>

#include "runtime/backends/cpu/steps/convolution.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/reduce.h"

namespace plumb::cpu {
namespace {

/// Enough rows to fill the tiles of a product.
constexpr int64_t pixels_per_band = 96;
constexpr int64_t small_image_pixels = 256;
/// Each cut between rows repeats the producer's work on the rows that the window overlaps.
constexpr int64_t least_rows_per_thread = 6;
constexpr int64_t rows_per_task = 28;

/// producer -> window -> consumer, a band of rows at a time. What passes between them is several times larger than
/// what goes in and out, and lives only in a thread's scratch: a ring of the producer's rows, and one band of the
/// window's. A task takes some rows and some channels of one image; with a consumer it takes all the channels.
struct WindowBlock {
  std::optional<Product> producer;
  View in;  ///< [images, rows, columns, channels], without a producer.
  WindowKernel window;
  Slide y;
  Slide x;
  int64_t channels = 0;
  std::optional<Product> consumer;
  RowsRef out;  ///< Without a consumer.
  /// If set, the mean of each image and channel, as squeeze-and-excite wants it, summed while the bands are hot.
  Ref means;
  Ref partial_sums;  ///< [image][row part][channel]

  int64_t images = 1;
  int64_t row_parts = 1;
  int64_t channel_parts = 1;
  int64_t band = 1;
  int64_t tasks = 1;

  int64_t reach(int64_t rows) const {
    return std::min(y.input, (rows - 1) * y.stride + (y.kernel - 1) * y.dilation + 1);
  }
  int64_t channel_units() const { return ceil_div(channels, window.channel_unit); }
  /// The floats of scratch that so many pixels of the largest part take.
  int64_t scratch_for(int64_t pixels) const {
    const int64_t part = round_up(ceil_div(channel_units(), channel_parts) * window.channel_unit, panel_columns);
    return round_up(pixels * part * window.element_size, 64) / 4;
  }
  int64_t ring_size() const { return producer ? scratch_for(reach(band) * x.input) : 0; }
  int64_t band_size() const { return scratch_for(consumer ? band * x.output : 4); }

  void operator()(const RunContext& context) const {
    context.parallel_spans(images * row_parts * channel_parts, tasks, [&](Span parts, float* scratch) {
      for (int64_t part = parts.first; part < parts.end; ++part) {
        const Span slice = part_of(channels, part % channel_parts, channel_parts, window.channel_unit);
        const int64_t line = part / channel_parts;
        run_part(context, line / row_parts, part_of(y.output, line % row_parts, row_parts), slice,
                 context.at(partial_sums.plus_floats(line * channels + slice.first)), scratch);
      }
    });
    for (int64_t image = 0; means && image < images; ++image) {
      context.kernels.reduce_columns(Reduction::Sum, context.read({partial_sums, channels}, image * row_parts),
                                     {row_parts, channels}, static_cast<float>(y.output * x.output),
                                     context.at(means) + image * channels);
    }
  }

  void run_part(const RunContext& context, int64_t image, Span rows, Span slice, float* sums, float* scratch) const {
    const int64_t pixel_stride = round_up(slice.size(), context.kernels.lanes);
    const auto pixels_at = [&](float* data) { return AnyRows{{reinterpret_cast<std::byte*>(data), pixel_stride}}; };
    float* band_data = scratch + ring_size();
    WindowPart part{{},
                    slice,
                    pixels_at(scratch),
                    x.input * pixel_stride,
                    reach(band),
                    pixels_at(band_data),
                    band_data + band_size()};
    if (!producer) {
      part.in = {{context.at<std::byte>(in.start) + (image * in.strides[0] + slice.first) * window.element_size,
                  in.strides[2]}};
      part.in_row_stride = in.strides[1];
      part.ring = INT64_MAX;
    }
    int64_t produced = 0;
    const int64_t bands = ceil_div(rows.size(), band);
    for (int64_t index = 0; index < bands; ++index) {
      const Span within = part_of(rows.size(), index, bands, window.row_unit);
      part.rows = {rows.first + within.first, rows.first + within.end};
      if (producer) produced = produce(context, image, part, produced);
      const Span pixels{part.rows.first * x.output, part.rows.end * x.output};
      if (!consumer) part.out = context.any_rows(out, image * y.output * x.output + pixels.first, slice.first);
      part.sums = sums == nullptr || index == 0 ? sums : band_data;
      window.slide(context, part);
      if (part.sums != sums)
        context.kernels.arithmetic(Arithmetic::Add, {sums}, {part.sums}, {sums}, {1, slice.size()});
      if (!consumer) continue;
      const ProductItem& item = consumer->items[image];
      consumer->run(context, {item,
                              pixels,
                              {0, consumer->extent.columns},
                              context.any_rows(consumer->out, pixels.first, item.out),
                              part.scratch,
                              part.out});
    }
  }

  /// Adds the rows that the part needs to the ring, and returns the first row that is still missing.
  int64_t produce(const RunContext& context, int64_t image, const WindowPart& part, int64_t row) const {
    const int64_t top = part.rows.first * y.stride - y.pad;
    const int64_t end = std::min(y.input, top + (part.rows.size() - 1) * y.stride + (y.kernel - 1) * y.dilation + 1);
    for (row = std::max(row, top); row < end;) {
      const int64_t slot = row % part.ring;
      const int64_t count = std::min(end - row, part.ring - slot);
      const AnyRows to{{part.in.data + slot * part.in_row_stride * window.element_size, part.in.stride}};
      producer->run(
          context, {producer->items[image], {row * x.input, (row + count) * x.input}, part.channels, to, part.scratch});
      row += count;
    }
    return row;
  }

  /// What the three kernels use in turn, after the ring and the band.
  int64_t kernel_scratch_size() const {
    return std::max({window.scratch_size, producer ? (reach(band) * x.input + 1) * producer->kernel.scratch_per_row : 0,
                     consumer ? (band * x.output + 1) * consumer->kernel.scratch_per_row : 0});
  }
};

/// A consumer's weights are read again for every band, so they must stay in the L2 cache.
std::optional<ImageNode> find_consumer(const Lowering& plan, const WindowBlock& block, const ImageNode& window,
                                       ValueId value) {
  const std::optional<ImageNode> conv = ImageNode::of(plan, plan.sole_consumer(value));
  if (!conv || conv->format != window.format || !conv->is_pointwise() || conv->order != window.order ||
      !conv->weights_are_ready(plan))
    return std::nullopt;
  const int64_t weights = window.outputs * (conv->outputs + (block.producer ? block.producer->depth() : 0));
  const int64_t ring = block.reach(block.window.least_rows) * window.x().input * window.outputs;
  const int64_t cached = l2_bytes / block.window.element_size;
  const bool enough_rows = window.images * window.y().output >= least_rows_per_thread * plan.threads();
  return weights <= cached * 5 / 8 && ring <= cached && enough_rows ? conv : std::nullopt;
}

/// A mean over exactly the spatial axes, if that is the first thing to read `value`.
const Node* find_squeeze(const Lowering& plan, const ImageNode& window, ValueId value) {
  const Node* node = plan.first_consumer(value);
  if (!window.format->fuses_floats || node == nullptr || node->op.as<Reduce>() == nullptr ||
      node->op.as<Reduce>()->kind != ReduceKind::Mean)
    return nullptr;
  Ints axes = constant_ints(plan.graph(), node->input(1)).value_or(Ints{});
  for (int64_t& axis : axes) axis = normalize_axis(axis, std::ssize(window.order));
  return std::is_permutation(axes.begin(), axes.end(), window.order.begin() + 1, window.order.end() - 1) ? node
                                                                                                         : nullptr;
}

void choose_parts(const Lowering& plan, WindowBlock& block) {
  const WindowKernel& kernel = block.window;
  const int64_t units = block.channel_units();
  double cycles =
      static_cast<double>(block.images * block.y.output * block.x.output * block.channels) * kernel.cycles_per_output;
  if (block.producer) cycles += block.producer->cycles(plan);
  if (block.consumer) cycles += block.consumer->cycles(plan);
  const int threads = plan.threads_for(cycles);

  // A band is tall enough to fill the tiles of the products, or is the whole image if that is small.
  block.band = std::max(kernel.least_rows, ceil_div(pixels_per_band, block.x.output));
  const bool small_image = block.y.input * block.x.input <= small_image_pixels;
  if (!block.consumer && small_image) block.band = block.y.output;
  const int64_t row_bytes = (block.y.stride * block.x.input + block.x.output) * block.channels * kernel.element_size;
  if (!block.consumer && !block.producer) block.band = std::max(block.band, l2_bytes / row_bytes);
  block.band = round_up(std::min(block.band, block.y.output), kernel.row_unit);
  if (block.producer && !block.consumer) {
    const int64_t unit_bytes = block.reach(block.band) * block.x.input * kernel.channel_unit * kernel.element_size;
    block.channel_parts =
        ceil_div(units, std::max<int64_t>(2, (small_image ? l1_bytes * 3 / 2 : l2_bytes / 2) / unit_bytes));
  }
  if (threads == 1) return;
  // Cutting rows repeats the producer's work at each seam, so channels are cut instead where there are plenty.
  const bool by_channels =
      !block.consumer && (block.y.output < 4 * threads || (block.producer && small_image)) && units >= threads;
  if (block.images % threads == 0) {
    block.row_parts = 1;
  } else if (by_channels) {
    block.channel_parts = std::min(units, round_up(block.channel_parts, threads));
  } else {
    block.row_parts = std::min<int64_t>(
        block.y.output, threads * std::clamp<int64_t>(block.y.output / (rows_per_task * threads), 1, 4));
  }
  block.tasks = block.images * block.row_parts * block.channel_parts;
}

}  // namespace

View window_input(Lowering& plan, const ImageNode& window) {
  View in = plan.view(window.node->inputs[0]).permuted(window.order);
  if (window.outputs != window.inputs) {
    in.shape.push_back(window.outputs / window.inputs);
    in.strides.push_back(0);
  }
  const int64_t planes = window.images * (window.axes.size() == 3 ? window.axes[0].input : 1);
  const Shape shape = {planes, window.y().input, window.x().input, window.outputs};
  const std::optional<View> same = in.reshaped(shape);
  return same && same->fits(Fit::Inner) ? *same : *plan.fitted(in, Fit::Dense).reshaped(shape);
}

void emit_window_block(Lowering& plan, std::optional<Product> producer, const ImageNode& window) {
  const Epilogue epilogue = absorb_epilogue(plan, window, false);
  WindowBlock block{.producer = std::move(producer),
                    .y = window.y(),
                    .x = window.x(),
                    .channels = window.outputs,
                    .images = window.images};
  if (!block.producer) block.in = window_input(plan, window);
  block.window = window.format->window(plan, window, epilogue.activation);
  plan.describe(block.window.name);

  if (const std::optional<ImageNode> conv = find_consumer(plan, block, window, epilogue.result)) {
    plan.absorb(*conv->node);
    block.consumer = packed_filter(plan, *conv);
    aim_at_result(plan, *conv, absorb_epilogue(plan, *conv), *block.consumer);
    plan.describe(block.consumer->kernel.prefix + std::string("pointwise"));
  } else {
    block.out = RowsRef(plan.result(epilogue.result, Fit::Rows, window.order));
  }
  choose_parts(plan, block);
  if (const Node* squeeze = block.consumer ? nullptr : find_squeeze(plan, window, epilogue.result)) {
    plan.absorb(*squeeze);
    plan.describe("mean");
    block.means = plan.result(squeeze->outputs[0], Fit::Dense).start;
    block.partial_sums = plan.temporary(DType::Float32, {block.images, block.row_parts, window.outputs}).start;
  }
  plan.reserve_scratch(block.ring_size() + block.band_size() + block.kernel_scratch_size());
  plan.emit(std::move(block));
}

}  // namespace plumb::cpu
