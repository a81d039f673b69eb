#include "runtime/backends/cpu/steps/convolution.h"

#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/backends/cpu/steps/weights.h"

namespace plumb::cpu {
namespace {

/// Nodes that scale, shift and activate each channel of an image, which only a pointwise convolution then reads: the
/// end of a squeeze-and-excite block, or a batch normalisation that comes before its convolution.
struct ChannelScaling {
  ValueId image = no_value;
  ValueId scale = no_value;
  ValueId shift = no_value;
  Activation activation;
  std::vector<const Node*> later_nodes;
  ImageNode conv;
};

/// One value per channel as [images, channels], if that is all that `factor` varies over.
std::optional<View> per_channel(Lowering& plan, ValueId factor, const Shape& shape, const ImageNode& conv) {
  View spread = plan.view(factor).broadcast(shape).permuted(conv.order);
  for (int axis = 1; axis < spread.rank() - 1; ++axis) {
    if (spread.strides[axis] != 0) return std::nullopt;
  }
  return View{spread.start, spread.dtype, {conv.images, conv.inputs}, {spread.strides[0], spread.strides.back()}};
}

std::optional<ChannelScaling> find_channel_scaling(Lowering& plan, const Node& node) {
  if (!is_binary(&node, BinaryKind::Mul) || !plan.computes_in_floats(node)) return std::nullopt;
  ValueId value = node.outputs[0];
  const Shape& shape = plan.shape(value);
  ChannelScaling scaling;
  scaling.image = node.inputs[plan.shape(node.inputs[0]) == shape ? 0 : 1];
  scaling.scale = other_operand(node, scaling.image);
  const Node* next = plan.sole_consumer(value);
  const auto advance = [&] {
    scaling.later_nodes.push_back(next);
    value = next->outputs[0];
    next = plan.sole_consumer(value);
  };
  if (is_binary(next, BinaryKind::Add) && plan.is_ready(other_operand(*next, value))) {
    scaling.shift = other_operand(*next, value);
    advance();
  }
  if (const std::optional<Activation> activation = activation_of(plan, next)) {
    scaling.activation = *activation;
    advance();
  }
  const std::optional<ImageNode> conv = ImageNode::of(plan, next);
  if (!conv || !conv->format->fuses_floats || !conv->is_pointwise() || !conv->weights_are_ready(plan) ||
      plan.shape(value) != shape || plan.shape(scaling.image) != shape ||
      !per_channel(plan, scaling.scale, shape, *conv)) {
    return std::nullopt;
  }
  if (scaling.shift != no_value) {
    const std::optional<View> shift = per_channel(plan, scaling.shift, shape, *conv);
    if (!shift || shift->strides[0] != 0) return std::nullopt;
  }
  scaling.later_nodes.push_back(next);
  scaling.conv = *conv;
  return scaling;
}

Product scaled_pointwise(Lowering& plan, const ChannelScaling& scaling) {
  const ImageNode& conv = scaling.conv;
  const Shape& shape = plan.shape(scaling.image);
  const View input = plan.fitted(plan.view(scaling.image).permuted(conv.order), Fit::Rows);
  const View scale = plan.fitted(*per_channel(plan, scaling.scale, shape, conv), Fit::Inner);
  Product product = packed_filter(plan, conv);
  product.in = input.start;
  product.rows.stride = input.row_stride();
  product.kernel.scratch_per_row = conv.inputs;
  product.prologue = {scale.start, {}, scaling.activation};
  if (scaling.shift != no_value)
    product.prologue.shift = plan.fitted(*per_channel(plan, scaling.shift, shape, conv), Fit::Inner).start;
  for (int64_t image = 0; image < conv.images; ++image) {
    product.items[image].in = image * input.strides[0];
    product.items[image].scale = image * scale.strides[0];
  }
  return product;
}

/// As matrix products over the input's windows, with an item for each image and group.
Product direct_convolution(Lowering& plan, const ImageNode& conv) {
  const int64_t channels = conv.group_inputs();
  Product product = packed_filter(plan, conv);
  const View padded = conv.format->operand(plan, conv, product, plan.view(conv.node->inputs[0]).permuted(conv.order));
  product.items.clear();
  const int64_t columns = product.extent.columns;
  for (const int64_t plane : address_windows(padded, conv.axes, channels, product)) {
    for (int64_t group = 0; group < conv.groups; ++group) {
      product.items.push_back({.in = plane + group * channels * padded.strides.back(),
                               .panels = group * panels_size(product.depth(), columns),
                               .bias = group * columns});
    }
  }
  return product;
}

/// Many small images make better tiles as one tall matrix.
void merge_images(Product& product) {
  const ProductItem& last = product.items.back();
  const int64_t rows_before_last = (std::ssize(product.items) - 1) * product.extent.rows;
  for (int64_t i = 0; i < std::ssize(product.items); ++i) {
    if (product.items[i].in != i * product.extent.rows * product.rows.stride) return;
  }
  if (product.rows.line != INT64_MAX || last.panels != 0 || last.scale != 0) return;
  product.extent.rows += rows_before_last;
  product.items.resize(1);
}

void finish_direct(Lowering& plan, const ImageNode& conv, Product product, const Epilogue& epilogue) {
  plan.describe(product.kernel.prefix + std::string(conv.is_pointwise() ? "pointwise"
                                                    : conv.groups > 1   ? "grouped"
                                                                        : "conv"));
  const std::optional<ImageNode> window = ImageNode::of(plan, plan.sole_consumer(epilogue.result));
  if (window && window->slides(plan) && window->inputs == window->outputs && window->order == conv.order &&
      window->weights_are_ready(plan) && conv.groups == 1 && epilogue.residual == no_value && !product.prologue.scale) {
    product.activation = epilogue.activation;
    plan.absorb(*window->node);
    return emit_window_block(plan, std::move(product), *window);
  }
  aim_at_result(plan, conv, epilogue, product);
  merge_images(product);
  emit_product(plan, std::move(product));
}

/// A depthwise convolution that would leave most lanes idle, and whose planes a product can read as they lie.
bool has_few_planes(Lowering& plan, const ImageNode& conv) {
  return !conv.is_pool && conv.format == &float_images && conv.inputs * 4 <= plan.lanes() &&
         !plan.view(conv.node->inputs[0]).permuted(conv.order).fits(Fit::Inner);
}

}  // namespace

Product packed_filter(Lowering& plan, const ImageNode& conv) {
  Product product = conv.format->pack(plan, conv);
  product.rows.depth = conv.inputs;
  product.extent = {conv.output_pixels(), conv.group_outputs()};
  product.items.resize(conv.images);
  return product;
}

void aim_at_result(Lowering& plan, const ImageNode& conv, const Epilogue& epilogue, Product& product) {
  product.set_epilogue(plan, epilogue, conv.order);
  product.out = RowsRef(plan.result(epilogue.result, Fit::Rows, conv.order));
  for (int64_t i = 0; i < std::ssize(product.items); ++i) {
    ProductItem& item = product.items[i];
    const int64_t row = i / conv.groups * product.extent.rows;
    item.out = row * product.out.stride + item.bias;
    item.residual = row * product.residual.stride + item.bias;
  }
}

bool lower_scaled_pointwise(Lowering& plan, const Node& node) {
  const std::optional<ChannelScaling> scaling = find_channel_scaling(plan, node);
  if (!scaling) return false;
  for (const Node* later : scaling->later_nodes) plan.absorb(*later);
  plan.describe("scale");
  const Epilogue epilogue = absorb_epilogue(plan, scaling->conv.node->outputs[0]);
  finish_direct(plan, scaling->conv, scaled_pointwise(plan, *scaling), epilogue);
  return true;
}

bool lower_convolution(Lowering& plan, const Node& node) {
  const std::optional<ImageNode> conv = ImageNode::of(plan, &node);
  if (!conv) return false;
  if (conv->slides(plan) && !has_few_planes(plan, *conv)) {
    emit_window_block(plan, std::nullopt, *conv);
    return true;
  }
  if (conv->format == &float_images && is_volume_window(*conv)) {
    emit_volume_window(plan, *conv);
    return true;
  }
  if (conv->is_pool) return false;
  const Epilogue epilogue = absorb_epilogue(plan, *conv);
  if (!conv->format->winograd(plan, *conv, epilogue))
    finish_direct(plan, *conv, direct_convolution(plan, *conv), epilogue);
  return true;
}

}  // namespace plumb::cpu
