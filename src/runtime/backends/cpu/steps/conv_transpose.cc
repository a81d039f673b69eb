#include <algorithm>
#include <numeric>

#include "runtime/backends/cpu/steps/image.h"
#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/backends/cpu/steps/weights.h"
#include "runtime/core/format.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/window_rules.h"

// The outputs whose positions agree modulo the stride all meet the same taps, so each such phase is an ordinary
// convolution with a smaller, flipped filter. No zero is multiplied and no sum is scattered.
namespace plumb::cpu {
namespace {

/// One phase along one axis.
struct Phase {
  int64_t first_output = 0;
  int64_t last_tap = 0;  ///< The taps run backwards from here.
  int64_t tap_step = 1;
  WindowAxis window;  ///< `pad_begin` is negative where the phase skips inputs, and `kernel` 0 if no tap meets it.
};

Phase phase_of(const WindowAxis& axis, int64_t first_output) {
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  Phase phase{first_output, axis.kernel - 1, axis.stride / common};
  const auto distance = [&] { return first_output + axis.pad_begin - phase.last_tap * axis.dilation; };
  while (phase.last_tap >= 0 && distance() % axis.stride != 0) --phase.last_tap;
  phase.window = {.input = axis.input,
                  .output = ceil_div(axis.output - first_output, axis.stride),
                  .kernel = phase.last_tap < 0 ? 0 : phase.last_tap / phase.tap_step + 1,
                  .dilation = axis.dilation / common,
                  .pad_begin = phase.last_tap < 0 ? 0 : -distance() / axis.stride};
  return phase;
}

/// A window whose padding serves every phase of the axis.
WindowAxis widest_window(const WindowAxis& axis) {
  int64_t before = 0;
  int64_t end = axis.input;
  for (int64_t first = 0; first < std::min(axis.stride, axis.output); ++first) {
    const WindowAxis window = phase_of(axis, first).window;
    before = std::max(before, window.pad_begin);
    end = std::max(end, window.output + std::max<int64_t>(window.kernel - 1, 0) * window.dilation - window.pad_begin);
  }
  return {.input = axis.input, .output = before + end, .pad_begin = before};
}

std::string key_of(std::string key, const std::vector<Phase>& phases) {
  for (const Phase& phase : phases) key += format(" {}/{}", phase.last_tap, phase.tap_step);
  return key;
}

/// The taps that meet a phase, as [group, taps..., input, output].
View phase_taps(const View& filter, int64_t groups, const std::vector<Phase>& phases) {
  Shape split = filter.shape;
  split[0] /= groups;
  split.insert(split.begin(), groups);
  View taps = *filter.reshaped(split);
  for (int i = 0; i < std::ssize(phases); ++i) {
    taps = taps.sliced(3 + i, phases[i].last_tap, phases[i].window.kernel, -phases[i].tap_step);
  }
  Ints order = identity_permutation(taps.rank());
  std::rotate(order.begin() + 1, order.begin() + 3, order.end());
  return taps.permuted(order);
}

Ref phase_panels(Lowering& plan, ValueId filter, int64_t groups, const std::vector<Phase>& phases) {
  return arranged_panels(plan, filter, key_of(format("transposed panels {}", groups), phases), 1,
                         [&](const View& plain) { return phase_taps(plain, groups, phases); });
}

struct Transposed {
  const Node& node;
  int64_t groups;
  std::vector<WindowAxis> axes;
  std::vector<WindowAxis> widest;
  View in;
  View out;
  Activation activation;

  /// A product per line of outputs and group, since the outputs of a phase are evenly spaced only within a line.
  void emit_phase(Lowering& plan, const std::vector<Phase>& phases) const {
    View source = in;
    View target = out;
    std::vector<WindowAxis> windows;
    bool meets_taps = true;
    for (int i = 0; i < std::ssize(phases); ++i) {
      const WindowAxis& window = windows.emplace_back(phases[i].window);
      source = source.sliced(i + 1, widest[i].pad_begin - window.pad_begin, window.output);
      target = target.sliced(i + 1, phases[i].first_output, window.output, axes[i].stride);
      meets_taps = meets_taps && window.kernel > 0;
    }
    if (meets_taps && in.rank() == 4 && groups > 1 && in.columns() == groups && out.columns() == groups &&
        in.fits(Fit::Inner)) {
      return emit_depthwise(plan, phases, source, target);
    }
    const int64_t channels = in.columns() / groups;
    const int64_t columns = out.columns() / groups;
    const int line_axes = in.rank() - 2;
    Product product = float_product(plan);
    if (meets_taps) address_windows(source, windows, channels, product);
    product.in = source.start;
    product.rows.line = INT64_MAX;
    product.panels = meets_taps ? phase_panels(plan, node.inputs[1], groups, phases) : source.start;
    product.bias = plan.dense(node.input(2));
    product.activation = activation;
    product.out = RowsRef(target);
    product.out.stride = target.strides[line_axes];
    product.extent = {windows.back().output, columns};
    product.items.clear();
    const Ints from = source.leading_offsets(line_axes);
    const Ints to = target.leading_offsets(line_axes);
    for (size_t line = 0; line < from.size(); ++line) {
      for (int64_t group = 0; group < groups; ++group) {
        product.items.push_back({.in = from[line] + group * channels * in.strides.back(),
                                 .panels = group * panels_size(product.depth(), columns),
                                 .bias = group * columns,
                                 .out = to[line] + group * columns});
      }
    }
    emit_product(plan, std::move(product));
  }

  void emit_depthwise(Lowering& plan, const std::vector<Phase>& phases, const View& source, const View& target) const {
    const auto slide = [&](int axis) {
      const WindowAxis& window = phases[axis].window;
      return Slide{window.output + (window.kernel - 1) * window.dilation, window.output, window.kernel, 1,
                   window.dilation};
    };
    const Ref weights =
        arranged(plan, node.inputs[1], key_of("transposed taps by channels", phases), [&](const View& plain) {
          return phase_taps(plain, groups, phases).permuted({1, 2, 3, 4, 0});
        });
    const WindowRows window{.y = slide(0),
                            .x = slide(1),
                            .row_count = 1,
                            .channels = groups,
                            .in_row_stride = source.strides[1],
                            .activation = activation};
    const auto work = static_cast<double>(target.size() * window.y.kernel * window.x.kernel);
    plan.emit([=, bias = plan.dense(node.input(2)),
               tasks = plan.threads_for(work * plan.costs().window_tap)](const RunContext& context) {
      context.parallel_spans(target.shape[0] * window.y.output, tasks, [&](Span lines, float*) {
        WindowRows job = window;
        job.weights = {context.at(weights), job.channels};
        job.bias = context.at(bias);
        for (int64_t line = lines.first; line < lines.end; ++line) {
          const int64_t image = line / job.y.output;
          job.first_row = line % job.y.output;
          job.in = {context.at(source.start) + image * source.strides[0], source.strides[2]};
          job.out = {context.at(target.start) + image * target.strides[0] + job.first_row * target.strides[1],
                     target.strides[2]};
          context.kernels.window(job);
        }
      });
    });
  }

  void emit_phases(Lowering& plan, std::vector<Phase>& chosen) const {
    if (chosen.size() == axes.size()) return emit_phase(plan, chosen);
    const WindowAxis& axis = axes[chosen.size()];
    for (int64_t first = 0; first < std::min(axis.stride, axis.output); ++first) {
      chosen.push_back(phase_of(axis, first));
      emit_phases(plan, chosen);
      chosen.pop_back();
    }
  }
};

}  // namespace

bool lower_conv_transpose(Lowering& plan, const Node& node) {
  const auto* conv = node.op.as<ConvTranspose>();
  if (!plan.computes_in_floats(node)) return false;
  const View input = plan.view(node.inputs[0]);
  if (input.size() == 0) return false;
  const std::vector<WindowAxis> axes = conv->resolve(
      spatial_extents(input.shape, conv->layout), spatial_extents(plan.shape(node.inputs[1]), Layout::ChannelsFirst));
  std::vector<WindowAxis> widest(axes.size());
  std::transform(axes.begin(), axes.end(), widest.begin(), widest_window);
  const Ints order = layout_permutation(input.rank(), conv->layout, Layout::ChannelsLast);
  // A phase's pixels lie apart, so an activation fills its vectors only if they are wide.
  const bool fills_vectors = plan.shape(node.outputs[0])[order.back()] >= plan.lanes();
  const Epilogue epilogue = fills_vectors ? absorb_epilogue(plan, node.outputs[0], false) : Epilogue{node.outputs[0]};
  const Transposed job{node,
                       conv->groups,
                       axes,
                       widest,
                       padded_input(plan, input.permuted(order), widest),
                       plan.result(epilogue.result, Fit::Inner, order),
                       epilogue.activation};
  plan.describe("conv_transpose");
  std::vector<Phase> chosen;
  job.emit_phases(plan, chosen);
  return true;
}

}  // namespace plumb::cpu
