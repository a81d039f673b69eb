#include "runtime/backends/cpu/int8/convolution.h"

#include <algorithm>

#include "runtime/core/convert.h"

namespace plumb::cpu::int8 {
namespace {

/// A camera's three planes are interleaved by a kernel of their own.
View with_adjacent_channels(Lowering& plan, const View& in) {
  if (in.fits(Fit::Inner) || in.columns() != 3 || !is_8_bit(in.dtype)) return plan.fitted(in, Fit::Inner);
  std::vector<View> planes;
  for (int64_t channel = 0; channel < 3; ++channel) {
    const Shape rows = {in.shape[0], in.rows() / in.shape[0]};
    const std::optional<View> plane = in.sliced(in.rank() - 1, channel, 1).reshaped(rows);
    if (!plane || !plane->fits(Fit::Rows)) return plan.fitted(in, Fit::Inner);
    planes.push_back(*plane);
  }
  View pixels = plan.temporary(in.dtype, in.shape);
  emit_interleaved_bytes(plan, planes, *pixels.reshaped({in.shape[0], in.size() / in.shape[0]}));
  return pixels;
}

/// Whether each window is one pixel of 8-bit values, so that nothing need be padded.
bool reads_single_pixels(const Lowering& plan, const ImageNode& conv) {
  return is_8_bit(plan.graph().type(conv.node->inputs[0]).dtype) &&
         std::ranges::all_of(conv.axes, [](const WindowAxis& axis) {
           return axis.kernel == 1 && axis.pad_begin == 0 && (axis.output - 1) * axis.stride < axis.input;
         });
}

Product pack(Lowering& plan, const ImageNode& conv) {
  const int64_t run_taps = conv.groups == 1 && conv.axes.back().dilation == 1 ? conv.axes.back().kernel : 1;
  return constant_product(plan, layer_of(plan, conv), conv.groups, run_taps, reads_single_pixels(plan, conv));
}

View operand(Lowering& plan, const ImageNode& conv, const Product& product, const View& input) {
  if (reads_single_pixels(plan, conv)) return with_adjacent_channels(plan, input);
  const OperandForm form = OperandForm::of(kernels_of(plan), input.dtype, product.kernel.element_size == 2);
  return padded_operand(plan, input, layer_of(plan, conv).zero_point, form, conv.axes);
}

/// One element: the zero point in `form`.
View padding_value(Lowering& plan, const ZeroPoint& zero_point, const OperandForm& form, DType dtype) {
  if (!zero_point.computed) return plan.hold(convert(Tensor::scalar(zero_point.known + form.offset), dtype));
  View value = plan.temporary(dtype, {1});
  emit_in_form(plan, View::dense(zero_point.computed, zero_point.dtype, {1}), value, form);
  return value;
}

}  // namespace

const ImageFormat images = {false, pack, operand, suits_depthwise, depthwise_kernel, emit_winograd};

bool can_pack(const Lowering& plan, const Node& node) {
  return PackedLayer::has_known_parameters(plan, node) && is_known(plan, node.inputs[1]);
}

PackedLayer layer_of(Lowering& plan, const ImageNode& conv) {
  const auto& op = *conv.node->op.as<QuantizedConv>();
  const int64_t taps = conv.taps();
  return PackedLayer::of(plan, *conv.node, op.input, op.result,
                         {.outputs = conv.outputs,
                          .taps = taps,
                          .inputs = conv.group_inputs(),
                          .output_stride = conv.group_inputs() * taps,
                          .tap_stride = 1,
                          .input_stride = taps});
}

View padded_operand(Lowering& plan, const View& input, const ZeroPoint& zero_point, const OperandForm& form,
                    const std::vector<WindowAxis>& axes) {
  const Padding padding(input, axes);
  const DType dtype = form.as_int16 ? DType::Int16 : DType::UInt8;
  const auto size = static_cast<int64_t>(checked_byte_size(dtype, padding.shape));
  View padded = View::dense(plan.temporary(DType::UInt8, {size + operand_slack}).start, dtype, padding.shape);
  View inside = padded;
  for (int axis = 1; axis + 1 < input.rank(); ++axis)
    inside = inside.sliced(axis, padding.before[axis], input.shape[axis]);
  emit_in_form(plan, with_adjacent_channels(plan, input), inside, form);
  copy_padded(plan, inside, padded, padding.before, padding_value(plan, zero_point, form, dtype));
  return padded;
}

}  // namespace plumb::cpu::int8
