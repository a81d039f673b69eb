#include "runtime/backends/cpu/int8/convolution.h"

#include <algorithm>
#include <cstring>

#include "runtime/backends/cpu/int8/product.h"
#include "runtime/backends/cpu/steps/image.h"
#include "runtime/ops/window_rules.h"

namespace plumb::cpu::int8 {
namespace {

struct PaddingJob {
  Ref in;
  Ref out;
  Ints sources;  ///< For each padded line, where its input starts, unless it is all padding.
  OperandForm form;
  ZeroPoint zero_point;
  int64_t channels;
  int64_t pixel_stride;
  Span inside;  ///< The pixels of a padded line that come from the input.
  int64_t width;
  int tasks;

  static constexpr int64_t no_source = INT64_MIN;

  void operator()(const RunContext& context) const {
    const auto zero = static_cast<int16_t>(zero_point.level(context) + form.offset);
    const int64_t pixel_bytes = channels * form.element_bytes();
    const auto fill = [&](uint8_t* to, int64_t pixels) {
      if (!form.wide) return static_cast<void>(std::memset(to, zero, pixels * channels));
      const int16_t four[4] = {zero, zero, zero, zero};
      int64_t i = 0;
      for (; i + 8 <= pixels * pixel_bytes; i += 8) std::memcpy(to + i, four, 8);
      for (; i < pixels * pixel_bytes; i += 2) std::memcpy(to + i, four, 2);
    };
    const Extent extent =
        pixel_stride == channels ? Extent{1, inside.size() * channels} : Extent{inside.size(), channels};
    context.parallel_spans(std::ssize(sources), tasks, [&](Span lines, float*) {
      for (int64_t line = lines.first; line < lines.end; ++line) {
        uint8_t* to = context.at<uint8_t>(out) + line * width * pixel_bytes;
        fill(to, sources[line] == no_source ? width : inside.first);
        if (sources[line] == no_source) continue;
        kernels_of(context).prepare({context.at<uint8_t>(in) + sources[line], pixel_stride}, form.flip, form.wide,
                                    {to + inside.first * pixel_bytes, pixel_bytes}, extent);
        fill(to + inside.end * pixel_bytes, width - inside.end);
      }
    });
  }
};

Ints line_sources(const Convolution& conv, const Shape& extents) {
  Ints sources = conv.in.leading_offsets(1);
  for (size_t i = 0; i + 1 < conv.axes.size(); ++i) {
    Ints inner;
    for (const int64_t outer : sources) {
      for (int64_t at = -conv.axes[i].pad_begin; at < extents[i] - conv.axes[i].pad_begin; ++at) {
        const bool is_inside = outer != PaddingJob::no_source && at >= 0 && at < conv.axes[i].input;
        inner.push_back(is_inside ? outer + at * conv.in.strides[i + 1] : PaddingJob::no_source);
      }
    }
    sources = std::move(inner);
  }
  return sources;
}

/// A camera's three planes are interleaved by a kernel of their own.
View with_adjacent_channels(Lowering& plan, const View& in) {
  if (in.fits(Fit::Inner) || in.columns() != 3) return plan.fitted(in, Fit::Inner);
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

/// Along an axis with one tap and no padding, a stride only skips pixels.
void skip_unread_pixels(Convolution& conv) {
  for (size_t i = 0; i < conv.axes.size(); ++i) {
    WindowAxis& axis = conv.axes[i];
    if (axis.kernel != 1 || axis.pad_begin != 0 || (axis.output - 1) * axis.stride >= axis.input) continue;
    conv.in = conv.in.sliced(static_cast<int>(i) + 1, 0, axis.output, axis.stride);
    axis = {axis.output, axis.output};
  }
}

ProductRows window_rows(Lowering& plan, const Convolution& conv, const OperandForm& form, const PanelShape& shape) {
  Shape extents;
  for (const WindowAxis& axis : conv.axes) extents.push_back((axis.output - 1) * axis.stride + window_reach(axis));
  const View padded = padded_operand(plan, conv, form, extents);
  View windows{{}, DType::UInt8, {padded.shape[0]}, {padded.strides[0]}};
  View segments{{}, DType::UInt8, {conv.groups}, {padded.columns() / conv.groups}};
  for (size_t i = 0; i < conv.axes.size(); ++i) {
    windows.shape.push_back(conv.axes[i].output);
    windows.strides.push_back(padded.strides[i + 1] * conv.axes[i].stride);
    segments.shape.push_back(conv.axes[i].kernel);
    segments.strides.push_back(padded.strides[i + 1] * conv.axes[i].dilation);
  }
  segments.shape.back() /= shape.run_taps;
  return {padded.start,
          windows.leading_offsets(windows.rank() - 1),
          windows.shape.back(),
          windows.strides.back(),
          segments.leading_offsets(segments.rank()),
          0,
          form};
}

void emit_direct(Lowering& plan, Convolution conv) {
  skip_unread_pixels(conv);
  const bool is_pointwise = std::all_of(conv.axes.begin(), conv.axes.end(), [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.output == axis.input;
  });
  const int64_t run_taps = conv.groups == 1 && conv.axes.back().dilation == 1 ? conv.axes.back().kernel : 1;
  const Packed packed = constant_panels(plan, conv.layer, conv.groups, run_taps);
  const PanelShape shape = PanelShape::of(kernels_of(plan), conv.layer.weights, conv.groups, run_taps, packed.wide);
  const OperandForm form = OperandForm::of(kernels_of(plan), conv.in.dtype, packed.wide);
  const char* kind = conv.groups > 1 ? "grouped" : is_pointwise ? "pointwise" : "conv";
  plan.describe(std::string(packed.wide ? "int16_" : "int8_") + kind);
  ProductRows rows =
      is_pointwise && conv.in.fits(Fit::Rows) ? plain_rows(conv.in, form, shape) : window_rows(plan, conv, form, shape);
  emit_product(plan, conv.layer, std::move(rows), shape, packed, conv.out);
}

}  // namespace

Plane Plane::of(const std::vector<WindowAxis>& axes, const View& in) {
  if (axes.size() == 1) return {{}, slide_of(axes[0]), 0, in.strides[1]};
  return {slide_of(axes[0]), slide_of(axes[1]), in.strides[1], in.strides[2]};
}

View padded_operand(Lowering& plan, const Convolution& conv, const OperandForm& form, const Shape& extents) {
  Shape shape = conv.in.shape;
  std::copy(extents.begin(), extents.end(), shape.begin() + 1);
  shape.back() *= form.element_bytes();
  const auto bytes = static_cast<int64_t>(checked_byte_size(DType::UInt8, shape));
  View padded = View::dense(plan.temporary(DType::UInt8, {bytes + operand_slack}).start, DType::UInt8, shape);
  const WindowAxis& last = conv.axes.back();
  const int64_t width = extents.back();
  const Span inside{std::min(last.pad_begin, width), std::min(last.pad_begin + last.input, width)};
  plan.emit(PaddingJob{conv.in.start, padded.start, line_sources(conv, extents), form, conv.layer.zero_point,
                       conv.in.columns(), conv.in.strides[conv.in.rank() - 2], inside, width,
                       plan.threads_for(static_cast<double>(bytes) / 16)});
  return padded;
}

bool lower_convolution(Lowering& plan, const Node& node) {
  const auto* op = node.op.as<QuantizedConv>();
  if (!PackedLayer::has_known_parameters(plan, node) || !is_known(plan, node.inputs[1])) return false;
  const Shape& filter = plan.shape(node.inputs[1]);
  const Shape kernel = spatial_extents(filter, Layout::ChannelsFirst);
  if (kernel.empty()) return false;
  const int64_t taps = element_count(kernel);
  const Ints order = layout_permutation(static_cast<int>(filter.size()), op->conv.layout, Layout::ChannelsLast);
  Convolution conv{
      PackedLayer::of(plan, node, op->input, op->result, {filter[0], taps, filter[1], filter[1] * taps, 1, taps}),
      op->conv.window.resolve(spatial_extents(plan.shape(node.inputs[0]), op->conv.layout), kernel), op->conv.groups,
      with_adjacent_channels(plan, plan.view(node.inputs[0]).permuted(order)),
      plan.result(node.outputs[0], Fit::Rows, order)};
  if (!emit_depthwise(plan, conv) && !emit_winograd(plan, conv)) emit_direct(plan, std::move(conv));
  return true;
}

}  // namespace plumb::cpu::int8
