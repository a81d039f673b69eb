#include "runtime/backends/cpu/steps/convolution.h"

namespace plumb::cpu {
namespace {

/// Each band of an output plane combines the two-dimensional windows over the input planes that it reaches.
struct VolumeWindow {
  WindowAxis depth;
  WindowRows window;
  View in;
  Ref weights;
  Ref bias;
  Activation activation;
  RowsRef out;
  int64_t planes = 1;  ///< Of the output, in all the images.
  int64_t bands = 1;   ///< Per plane.
  int tasks = 1;

  void operator()(const RunContext& context) const {
    context.parallel_spans(planes * bands, tasks, [&](Span parts, float* scratch) {
      for (int64_t part = parts.first; part < parts.end; ++part) {
        run_band(context, part / bands, part_of(window.y.output, part % bands, bands), scratch);
      }
    });
  }

  void run_band(const RunContext& context, int64_t plane, Span rows, float* scratch) const {
    const Kernels& kernels = context.kernels;
    WindowRows job = window;
    job.first_row = rows.first;
    job.row_count = rows.size();
    const Extent extent{rows.size() * job.x.output, job.channels};
    const Rows sums = context.write(out, (plane * job.y.output + rows.first) * job.x.output);
    const int64_t origin = plane % depth.output * depth.stride - depth.pad_begin;
    const auto taps_before = [&](int64_t z) {
      return std::min(depth.kernel, ceil_div(std::max<int64_t>(z - origin, 0), depth.dilation));
    };
    const Span taps{taps_before(0), taps_before(depth.input)};
    const bool averages = job.kind == WindowKind::Average || job.kind == WindowKind::AverageWithPadding;
    const int64_t counted = job.kind == WindowKind::Average ? taps.size() : taps_before(depth.input + depth.pad_end);
    for (int64_t tap = taps.first; tap < taps.end; ++tap) {
      const int64_t z = origin + tap * depth.dilation;
      const bool first = tap == taps.first;
      job.in = {context.at(in.start) + (plane / depth.output * depth.input + z) * in.strides[0], in.strides[2]};
      job.weights = {context.at(weights.plus_floats(tap * job.y.kernel * job.x.kernel * job.channels)), job.channels};
      job.bias = first ? context.at(bias) : nullptr;
      job.out = first || averages ? sums : Rows{scratch, job.channels};
      job.adds_to_out = !first;
      job.planes = tap + 1 == taps.end ? counted : 0;
      kernels.window(job);
      if (first || averages) continue;
      kernels.arithmetic(job.kind == WindowKind::Max ? Arithmetic::Max : Arithmetic::Add, {sums.data, sums.stride},
                         {scratch, job.channels}, sums, extent);
    }
    if (activation.function != Function::Identity) kernels.activate(activation, {sums.data, sums.stride}, sums, extent);
  }
};

}  // namespace

bool is_volume_window(const ImageNode& window) {
  if (window.axes.size() != 3 || !window.keeps_channels_apart()) return false;
  const WindowAxis& depth = window.axes[0];
  const int64_t last_start = (depth.output - 1) * depth.stride - depth.pad_begin;
  return depth.pad_begin <= (depth.kernel - 1) * depth.dilation && depth.dilation <= depth.input &&
         last_start < depth.input;
}

void emit_volume_window(Lowering& plan, const ImageNode& window) {
  const Epilogue epilogue = absorb_epilogue(plan, window.node->outputs[0], false);
  VolumeWindow job;
  job.depth = window.axes[0];
  job.in = window_input(plan, window);
  job.window = {.kind = window_kind(window),
                .y = window.y(),
                .x = window.x(),
                .channels = window.outputs,
                .in_row_stride = job.in.strides[1]};
  if (!window.is_pool) {
    job.weights = taps_by_channels(plan, window);
    job.bias = plan.dense(window.node->input(2));
  }
  job.activation = epilogue.activation;
  const View out = plan.result(epilogue.result, Fit::Rows, window.order);
  job.out = RowsRef(out);
  job.planes = window.images * job.depth.output;
  const int64_t row_size = window.x().output * window.outputs;
  job.bands = ceil_div(window.y().output, ceil_div(l1_floats / 2, row_size));
  job.tasks = plan.threads_for(out.size(), static_cast<double>(window.taps()) * plan.costs().window_tap);
  plan.reserve_scratch(ceil_div(window.y().output, job.bands) * row_size);
  plan.describe(window.is_pool ? "pool" : "depthwise");
  plan.emit(std::move(job));
}

}  // namespace plumb::cpu
