#include <algorithm>

#include "runtime/backends/cpu/steps/cache_sizes.h"
#include "runtime/backends/cpu/steps/convolution.h"
#include "runtime/backends/cpu/steps/weights.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/reduce.h"

namespace plumb::cpu {
namespace {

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
  WindowRows window;
  Ref weights;
  Ref bias;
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
    return std::min(window.y.input, (rows - 1) * window.y.stride + (window.y.kernel - 1) * window.y.dilation + 1);
  }
  int64_t widest_part() const {
    return ceil_div(ceil_div(window.channels, panel_columns), channel_parts) * panel_columns;
  }
  int64_t ring_size() const { return producer ? reach(band) * window.x.input * widest_part() : 0; }
  int64_t band_size() const { return (consumer ? band * window.x.output : 1) * widest_part(); }

  void operator()(const RunContext& context) const {
    context.parallel_spans(images * row_parts * channel_parts, tasks, [&](Span parts, float* scratch) {
      for (int64_t part = parts.first; part < parts.end; ++part) {
        const Span channels = part_of(window.channels, part % channel_parts, channel_parts, panel_columns);
        const int64_t line = part / channel_parts;
        run_part(context, line / row_parts, part_of(window.y.output, line % row_parts, row_parts), channels,
                 context.at(partial_sums.plus_floats(line * window.channels + channels.first)), scratch);
      }
    });
    for (int64_t image = 0; means && image < images; ++image) {
      context.kernels.reduce_columns(Reduction::Sum, context.read({partial_sums, window.channels}, image * row_parts),
                                     {row_parts, window.channels},
                                     static_cast<float>(window.y.output * window.x.output),
                                     context.at(means) + image * window.channels);
    }
  }

  void run_part(const RunContext& context, int64_t image, Span rows, Span channels, float* sums, float* scratch) const {
    WindowRows job = window;
    job.channels = channels.size();
    job.weights = {context.at(weights.plus_floats(channels.first)), window.channels};
    job.bias = context.at(bias.plus_floats(channels.first));
    const int64_t pixel_stride = round_up(channels.size(), context.kernels.lanes);
    const Rows ring{scratch, pixel_stride};
    if (producer) {
      job.in = {ring.data, pixel_stride};
      job.in_row_stride = job.x.input * pixel_stride;
      job.ring = reach(band);
    } else {
      job.in = {context.at(in.start) + image * in.strides[0] + channels.first, in.strides[2]};
      job.in_row_stride = in.strides[1];
    }
    int64_t produced = 0;
    const int64_t bands = ceil_div(rows.size(), band);
    for (int64_t index = 0; index < bands; ++index) {
      const Span part = part_of(rows.size(), index, bands);
      job.first_row = rows.first + part.first;
      job.row_count = part.size();
      if (producer) produced = produce(context, image, job, produced, channels, ring);
      const Span pixels{job.first_row * job.x.output, (job.first_row + job.row_count) * job.x.output};
      job.out = consumer ? Rows{scratch + ring_size(), pixel_stride}
                         : context.write(out, image * job.y.output * job.x.output + pixels.first, channels.first);
      context.kernels.window(job);
      if (sums != nullptr) {
        float* own = index == 0 ? sums : scratch + ring_size();
        context.kernels.reduce_columns(Reduction::Sum, {job.out.data, job.out.stride}, {pixels.size(), job.channels}, 1,
                                       own);
        if (index > 0) context.kernels.arithmetic(Arithmetic::Add, {sums}, {own}, {sums}, {1, job.channels});
      }
      if (!consumer) continue;
      const Product::Item& item = consumer->items[image];
      const Rows to = context.write({consumer->out.start.plus_floats(item.out), consumer->out.stride}, pixels.first);
      consumer->run(context, item, pixels, {0, consumer->extent.columns}, to, nullptr, {job.out.data, pixel_stride});
    }
  }

  /// Adds the rows that the band needs to the ring, and returns the first row that is still missing.
  int64_t produce(const RunContext& context, int64_t image, const WindowRows& job, int64_t row, Span channels,
                  Rows ring) const {
    const int64_t top = job.first_row * job.y.stride - job.y.pad;
    const int64_t end =
        std::min(job.y.input, top + (job.row_count - 1) * job.y.stride + (job.y.kernel - 1) * job.y.dilation + 1);
    for (row = std::max(row, top); row < end;) {
      const int64_t slot = row % job.ring;
      const int64_t count = std::min(end - row, job.ring - slot);
      producer->run(context, producer->items[image], {row * job.x.input, (row + count) * job.x.input}, channels,
                    {ring.data + slot * job.in_row_stride, ring.stride}, nullptr);
      row += count;
    }
    return row;
  }
};

/// A consumer's weights are read again for every band, so they must stay in the second-level cache.
std::optional<ImageNode> find_consumer(const Lowering& plan, const WindowBlock& block, const ImageNode& window,
                                       ValueId value) {
  const std::optional<ImageNode> conv = ImageNode::of(plan, plan.sole_consumer(value));
  if (!conv || !conv->is_pointwise() || conv->order != window.order || !conv->weights_are_ready(plan))
    return std::nullopt;
  const int64_t weights = window.outputs * (conv->outputs + (block.producer ? block.producer->depth() : 0));
  const int64_t ring = block.reach(1) * window.x().input * window.outputs;
  const bool enough_rows = window.images * window.y().output >= least_rows_per_thread * plan.threads();
  return weights <= second_level_floats * 5 / 8 && ring <= second_level_floats && enough_rows ? conv : std::nullopt;
}

/// A mean over exactly the spatial axes, if that is the first thing to read `value`.
const Node* find_squeeze(const Lowering& plan, const ImageNode& window, ValueId value) {
  const Node* node = plan.first_consumer(value);
  if (node == nullptr || node->op.as<Reduce>() == nullptr || node->op.as<Reduce>()->kind != ReduceKind::Mean)
    return nullptr;
  Ints axes = constant_ints(plan.graph(), node->input(1)).value_or(Ints{});
  for (int64_t& axis : axes) axis = normalize_axis(axis, std::ssize(window.order));
  return std::is_permutation(axes.begin(), axes.end(), window.order.begin() + 1, window.order.end() - 1) ? node
                                                                                                         : nullptr;
}

void choose_parts(const Lowering& plan, WindowBlock& block) {
  const WindowRows& window = block.window;
  const int64_t panels = ceil_div(window.channels, panel_columns);
  const auto outputs = static_cast<double>(block.images * window.y.output * window.x.output * window.channels);
  double cycles =
      outputs * (static_cast<double>(window.y.kernel * window.x.kernel) / 10 + cycles_per_element(window.activation));
  if (block.producer) cycles += block.producer->cycles(plan.kernels());
  if (block.consumer) cycles += block.consumer->cycles(plan.kernels());
  const int threads = plan.threads_for(cycles);

  // A band is tall enough to fill the tiles of the products, or is the whole image if that is small.
  block.band = std::min(window.y.output, ceil_div(pixels_per_band, window.x.output));
  const bool small_image = window.y.input * window.x.input <= small_image_pixels;
  if (!block.consumer && (small_image || !block.producer)) block.band = window.y.output;
  if (block.producer && !block.consumer) {
    const int64_t per_channel = block.reach(block.band) * window.x.input;
    const int64_t slice = std::max<int64_t>(
        2, (small_image ? first_level_floats * 3 / 2 : second_level_floats / 2) / (per_channel * panel_columns));
    block.channel_parts = ceil_div(panels, slice);
  }
  if (threads == 1) return;
  // Cutting rows repeats the producer's work at each seam, so channels are cut instead where there are plenty.
  const bool by_channels =
      !block.consumer && (window.y.output < 4 * threads || (block.producer && small_image)) && panels >= threads;
  if (block.images % threads == 0) {
    block.row_parts = 1;
  } else if (by_channels) {
    block.channel_parts = std::min(panels, round_up(block.channel_parts, threads));
  } else {
    block.row_parts = std::min<int64_t>(
        window.y.output, threads * std::clamp<int64_t>(window.y.output / (rows_per_task * threads), 1, 4));
  }
  block.tasks = block.images * block.row_parts * block.channel_parts;
}

}  // namespace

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
  const Node& node = *window.node;
  const Epilogue epilogue = absorb_epilogue(plan, node.outputs[0], false);
  WindowBlock block;
  block.producer = std::move(producer);
  if (!block.producer) block.in = window_input(plan, window);
  block.images = window.images;
  block.window = {.kind = window_kind(window),
                  .y = window.y(),
                  .x = window.x(),
                  .channels = window.outputs,
                  .activation = epilogue.activation};
  plan.describe(window.is_pool ? "pool" : "depthwise");
  if (!window.is_pool) {
    block.weights = taps_by_channels(plan, window);
    block.bias = plan.dense(node.input(2));
  }

  if (const std::optional<ImageNode> conv = find_consumer(plan, block, window, epilogue.result)) {
    plan.absorb(*conv->node);
    block.consumer = pointwise_weights(plan, *conv);
    aim_at_result(plan, *conv, absorb_epilogue(plan, conv->node->outputs[0]), *block.consumer);
    plan.describe("pointwise");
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
  plan.reserve_scratch(block.ring_size() + block.band_size());
  plan.emit(std::move(block));
}

}  // namespace plumb::cpu
