#include "runtime/backends/cpu/steps/image.h"

#include <algorithm>

#include "runtime/backends/cpu/int8/steps.h"
#include "runtime/ops/window_rules.h"

namespace plumb::cpu {

Slide slide_of(const WindowAxis& axis) {
  return {axis.input, axis.output, axis.kernel, axis.stride, axis.dilation, axis.pad_begin, axis.pad_end};
}

std::optional<ImageNode> ImageNode::of(const Lowering& plan, const Node* node) {
  if (node == nullptr) return std::nullopt;
  constexpr bool has_integers = has_part("integers");
  const auto* quantized = has_integers ? node->op.as<QuantizedConv>() : nullptr;
  const auto* conv = quantized != nullptr ? &quantized->conv : node->op.as<Conv>();
  const auto* pool = node->op.as<Pool>();
  if (conv == nullptr && (pool == nullptr || pool->with_indices)) return std::nullopt;
  if (quantized != nullptr ? !int8::can_pack(plan, *node) : !plan.computes_in_floats(*node)) return std::nullopt;
  const Shape& input = plan.shape(node->inputs[0]);
  if (input.size() < 3 || element_count(input) == 0 || element_count(plan.shape(node->outputs[0])) == 0)
    return std::nullopt;
  const Layout layout = conv != nullptr ? conv->layout : pool->layout;
  const int rank = static_cast<int>(input.size());
  const Shape spatial = spatial_extents(input, layout);
  return ImageNode{
      .node = node,
      .format = quantized != nullptr ? &int8::images : &float_images,
      .order = layout_permutation(rank, layout, Layout::ChannelsLast),
      .axes = conv != nullptr
                  ? conv->window.resolve(spatial, spatial_extents(plan.shape(node->inputs[1]), Layout::ChannelsFirst))
                  : pool->window.resolve(spatial, pool->kernel),
      .images = input[0],
      .inputs = input[channel_axis(rank, layout)],
      .outputs = plan.shape(node->outputs[0])[channel_axis(rank, layout)],
      .groups = conv != nullptr ? conv->groups : 1,
      .is_pool = conv == nullptr,
  };
}

bool ImageNode::is_pointwise() const {
  return !is_pool && groups == 1 && std::all_of(axes.begin(), axes.end(), [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.pad_end == 0;
  });
}

bool ImageNode::weights_are_ready(const Lowering& plan) const {
  return std::all_of(node->inputs.begin() + 1, node->inputs.end(), [&](ValueId input) { return plan.is_ready(input); });
}

bool ImageNode::slides(const Lowering& plan) const { return axes.size() <= 2 && format->slides(plan, *this); }

int64_t ImageNode::taps() const {
  int64_t count = 1;
  for (const WindowAxis& axis : axes) count *= axis.kernel;
  return count;
}

int64_t ImageNode::output_pixels() const {
  int64_t count = 1;
  for (const WindowAxis& axis : axes) count *= axis.output;
  return count;
}

Slide ImageNode::y() const { return axes.size() > 1 ? slide_of(axes[axes.size() - 2]) : Slide{}; }
Slide ImageNode::x() const { return slide_of(axes.back()); }

Epilogue absorb_epilogue(Lowering& plan, const ImageNode& image, bool with_residual) {
  const ValueId result = image.node->outputs[0];
  return image.format->fuses_floats || plan.is_float32(result) ? absorb_epilogue(plan, result, with_residual)
                                                               : Epilogue{result};
}

Ints address_windows(const View& input, const std::vector<WindowAxis>& axes, int64_t channels, Product& product) {
  View windows{input.start, input.dtype, {input.shape[0]}, {input.strides[0]}};
  View window{{}, input.dtype, {}, {}};
  for (size_t i = 0; i < axes.size(); ++i) {
    windows.shape.push_back(axes[i].output);
    windows.strides.push_back(input.strides[i + 1] * axes[i].stride);
    window.shape.push_back(axes[i].kernel);
    window.strides.push_back(input.strides[i + 1] * axes[i].dilation);
  }
  window.shape.push_back(channels);
  window.strides.push_back(input.strides.back());

  // The innermost axes of a window, as far as they are adjacent in memory, make one run.
  int outer = window.rank();
  product.rows.depth = 1;
  while (outer > 0 && (window.shape[outer - 1] == 1 || window.strides[outer - 1] == product.rows.depth)) {
    product.rows.depth *= window.shape[--outer];
  }
  if (outer > 0 || product.kernel.run > 0) {
    // The kernels of floats take one run of any length, or a list of runs of four or of one.
    const int64_t piece = product.kernel.run > 0 ? product.kernel.run : product.rows.depth % 4 == 0 ? 4 : 1;
    window.shape.resize(outer);
    window.strides.resize(outer);
    window.shape.push_back(product.rows.depth / piece);
    window.strides.push_back(piece);
    product.rows.adjacent_segments = product.rows.depth / piece;
    product.rows.depth = piece;
    product.segment_offsets = window.leading_offsets(outer + 1);
  }
  product.in = input.start;
  product.rows.stride = windows.strides.back();
  product.extent.rows = windows.shape.back();
  if (axes.size() == 1) return windows.leading_offsets(1);
  const int lines = windows.rank() - 2;
  product.extent.rows *= windows.shape[lines];
  if (windows.strides[lines] != windows.shape.back() * windows.strides.back()) {
    product.rows.line = windows.shape.back();
    product.rows.line_stride = windows.strides[lines];
  }
  return windows.leading_offsets(lines);
}

Padding::Padding(const View& input, const std::vector<WindowAxis>& axes) : shape(input.shape), before(shape.size()) {
  for (size_t i = 0; i < axes.size(); ++i) {
    const WindowAxis& axis = axes[i];
    const int64_t reach = (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
    before[i + 1] = axis.pad_begin;
    shape[i + 1] = std::max(axis.input + axis.pad_begin, reach);
  }
}

View padded_input(Lowering& plan, const View& input, const std::vector<WindowAxis>& axes) {
  const auto [shape, before] = Padding(input, axes);
  // A camera's few planes are read as they lie: interleaving them would cost more than it saves.
  constexpr int64_t most_planes = 4;
  const bool runs_of_fours = axes.back().kernel * input.columns() % 4 == 0 && axes.back().kernel > 4;
  const bool planar = !input.fits(Fit::Inner) && input.columns() <= most_planes && !runs_of_fours;
  if (shape == input.shape) return planar ? input : plan.fitted(input, Fit::Inner);
  const Ints order = planar ? input.memory_order() : identity_permutation(input.rank());
  View padded = plan.temporary(input.dtype, permute(shape, order)).permuted(inverse_permutation(order));
  copy_padded(plan, input, padded, before, plan.zero(input.dtype));
  return padded;
}

}  // namespace plumb::cpu
