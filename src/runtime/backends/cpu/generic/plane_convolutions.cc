#include <algorithm>
#include <utility>

#include "runtime/backends/cpu/generic/generic.h"
#include "runtime/backends/cpu/generic/line_blends.h"
#include "runtime/backends/cpu/steps/epilogue.h"
#include "runtime/backends/cpu/steps/image.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/window_rules.h"

namespace plumb::cpu {
namespace {

/// Narrows the blends of a ConvTranspose to the outputs `phase`, `phase + stride` and so on along one axis, and gives
/// each of their taps the taps of that axis which meet those outputs.
void take_phase(LineBlends& blends, int place, const WindowAxis& axis, int64_t phase, int64_t weight_stride) {
  const int64_t count = ceil_div(axis.output - phase, axis.stride);
  blends.out = blends.out.sliced(place, phase, count, axis.stride);
  blends.origins.shape[place] = count;
  const Ints tap_offsets = std::exchange(blends.tap_offsets, {});
  const Ints weight_offsets = std::exchange(blends.weight_offsets, {});
  for (size_t outer = 0; outer < tap_offsets.size(); ++outer) {
    for (int64_t tap = 0; tap < axis.kernel; ++tap) {
      const int64_t distance = phase + axis.pad_begin - tap * axis.dilation;
      if (distance % axis.stride != 0) continue;
      blends.tap_offsets.push_back(tap_offsets[outer] + distance / axis.stride * blends.origins.strides[place]);
      blends.weight_offsets.push_back(weight_offsets[outer] + tap * weight_stride);
    }
  }
}

void emit_phases(Lowering& plan, const LineBlends& blends, std::span<const WindowAxis> axes, int64_t taps) {
  if (axes.empty()) return emit_line_blends(plan, blends);
  const WindowAxis& axis = axes.front();
  for (int64_t phase = 0; phase < std::min(axis.stride, axis.output); ++phase) {
    LineBlends part = blends;
    take_phase(part, blends.out.rank() - static_cast<int>(axes.size()), axis, phase, taps / axis.kernel);
    emit_phases(plan, part, axes.subspan(1), taps / axis.kernel);
  }
}

}  // namespace

bool lower_plane_depthwise(Lowering& plan, const Node& node) {
  const std::optional<ImageNode> conv = ImageNode::of(plan, &node);
  if (!conv || conv->group_inputs() != 1 || conv->is_pointwise() || !plan.computes_in_float32(node)) return false;
  const View input = plan.view(node.inputs[0]).permuted(conv->order);
  const WindowAxis& x = conv->axes.back();
  const Ints to_planes = layout_permutation(input.rank(), Layout::ChannelsLast, Layout::ChannelsFirst);
  const Ints order = permute(conv->order, to_planes);
  // Channels that lie last must be very few to pay for moving them into planes, and perhaps back. A product serves the
  // filters of a single channel well, unless their results are wanted in planes.
  const std::optional<View> home = plan.home(node.outputs[0]);
  const bool suits = conv->groups == 1 ? home && home->permuted(order).fits(Fit::Inner)
                                       : !input.fits(Fit::Inner) || 4 * conv->outputs <= plan.lanes();
  if (!suits || conv->outputs >= plan.lanes() || x.output < plan.lanes() || x.stride > 2) return false;

  const Padding padding(input, conv->axes);
  const View planes = padded_planes(plan, input.permuted(to_planes), permute(padding.shape, to_planes),
                                    permute(padding.before, to_planes));
  View origins{planes.start,
               planes.dtype,
               {conv->images, conv->inputs, conv->group_outputs()},
               {planes.strides[0], planes.strides[1], 0}};
  View window;
  for (size_t i = 0; i < conv->axes.size(); ++i) {
    const WindowAxis& axis = conv->axes[i];
    origins.shape.push_back(axis.output);
    origins.strides.push_back(planes.strides[i + 2] * axis.stride);
    window.shape.push_back(axis.kernel);
    window.strides.push_back(planes.strides[i + 2] * axis.dilation);
  }
  const Epilogue epilogue = absorb_epilogue(plan, node.outputs[0], false);
  plan.describe("depthwise");
  emit_line_blends(
      plan, {plan.result(epilogue.result, Fit::Inner, order), std::move(origins), window.leading_offsets(window.rank()),
             plan.dense(node.inputs[1]), identity_permutation(static_cast<int>(conv->taps())), conv->taps(),
             plan.dense(node.input(2)), epilogue.activation});
  return true;
}

bool lower_plane_transposed(Lowering& plan, const Node& node) {
  const ConvTranspose& op = *node.op.as<ConvTranspose>();
  const Shape& shape = plan.shape(node.inputs[0]);
  const Shape& filter = plan.shape(node.inputs[1]);
  if (op.groups != 1 || element_count(shape) == 0 || !plan.computes_in_float32(node)) return false;
  const int rank = static_cast<int>(shape.size());
  const Ints order = layout_permutation(rank, op.layout, Layout::ChannelsFirst);
  const View input = plan.view(node.inputs[0]).permuted(order);
  const int64_t inputs = filter[0];
  const int64_t outputs = filter[1];
  // With more inputs, or to move them into planes first, `lower_narrow_transposed` is quicker.
  const bool is_few = inputs < 4 * outputs || (input.fits(Fit::Inner) && inputs * outputs < plan.lanes());
  if (outputs * 4 > plan.lanes() || !is_few || input.columns() < plan.lanes()) return false;

  const Shape kernel = spatial_extents(filter, Layout::ChannelsFirst);
  const std::vector<WindowAxis> axes = op.resolve(spatial_extents(shape, op.layout), kernel);
  Shape padded_shape = input.shape;
  Ints before(rank);
  for (int i = 2; i < rank; ++i) {
    const WindowAxis& axis = axes[i - 2];
    before[i] = std::max<int64_t>((axis.kernel - 1) * axis.dilation - axis.pad_begin, 0) / axis.stride;
    padded_shape[i] = before[i] + std::max(axis.input, (axis.output - 1 + axis.pad_begin) / axis.stride + 1);
  }
  View origins = padded_planes(plan, input, padded_shape, before);
  for (int i = 2; i < rank; ++i) origins = origins.sliced(i, before[i], input.shape[i]);

  const int64_t taps = element_count(kernel);
  const Epilogue epilogue = absorb_epilogue(plan, node.outputs[0], false);
  LineBlends blends{.out = plan.result(epilogue.result, Fit::Inner, order),
                    .origins = origins,
                    .weights = plan.dense(node.inputs[1]),
                    .channel_weights = taps,
                    .bias = plan.dense(node.input(2)),
                    .activation = epilogue.activation};
  blends.origins.shape[1] = outputs;
  blends.origins.strides[1] = 0;
  for (int64_t channel = 0; channel < inputs; ++channel) {
    blends.tap_offsets.push_back(channel * origins.strides[1]);
    blends.weight_offsets.push_back(channel * outputs * taps);
  }
  plan.describe("conv_transpose");
  emit_phases(plan, blends, axes, taps);
  return true;
}

}  // namespace plumb::cpu
