#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/backends/gpu/steps/byte_product.h"
#include "runtime/backends/gpu/steps/quantized.h"
#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/backends/gpu/steps/winograd.h"
#include "runtime/core/format.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/pool.h"

namespace plumb::gpu {
namespace {

int bias_flag(const Node& node) { return node.input(2) != no_value ? HAS_BIAS : 0; }

/// Packs a filter that `arrange` views as [groups, down, across, inputs, outputs], with each group's bias after it.
View packed_filter(Lowering& plan, const Node& node, const std::string& form,
                   const std::function<View(const View&)>& arrange) {
  const Shape shape = arrange(View::dense({}, DType::Float32, plan.shape(node.inputs[1]))).shape;
  const int64_t depth = shape[1] * shape[2] * shape[3];
  const auto weight_rows = [&](const View& whole) {
    return *whole.sliced(2, 0, shape[4]).sliced(1, 0, depth).reshaped(shape);
  };
  const auto bias_row = [&](const View& whole) { return whole.sliced(2, 0, shape[4]).sliced(1, depth, 1); };
  const auto by_group = [&](const View& bias) { return *bias.reshaped({shape[0], 1, shape[4]}); };
  return plan.packed(form, {shape[0], depth + 1, round_up(shape[4], 4)},
                     {{node.inputs[1], arrange, weight_rows, node.input(ProductOperand::WeightZeroPoint)},
                      {node.input(2), by_group, bias_row}});
}

/// [groups, first axis in a group, second axis, down, across].
View grouped(const View& filter, int64_t groups) {
  return *filter.reshaped({groups, filter.shape[0] / groups, filter.shape[1], filter.rank() == 4 ? filter.shape[2] : 1,
                           filter.shape.back()});
}

void emit_convolution(Lowering& plan, const Node& node, const Images& images, int64_t groups, const View& filter) {
  const WindowParameters p = parameters_of(images, groups, filter);
  Variant variant{.activation = images.epilogue.activation.kind, .flags = bias_flag(node) | flags_of(images, p)};
  const Workload load = choose_product(
      plan, shape_of(p), images.x, filter, images.y,
      {convolution_code, convolution_with_halves_code, group_convolution_code, group_convolution_with_matrices_code},
      variant);
  emit_window(plan, variant, p, load, images, filter, images.epilogue.residual);
}

void emit_sliding(Lowering& plan, int operation, int flags, const WindowParameters& p, const Images& images,
                  const View& filter = {}) {
  const Variant variant{.code = &window_code,
                        .operation = operation,
                        .activation = images.epilogue.activation.kind,
                        .flags = flags | flags_of(images, p)};
  emit_window(plan, variant, p, window_load(images), images, filter, images.epilogue.residual);
}

bool is_pointwise(const WindowAxis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.input == axis.output;
}

/// Which kernel takes a convolution.
struct ConvolutionForm {
  ConvolutionForm(Lowering& plan, const Node& node, const Conv& conv) {
    const Shape& weights = plan.shape(node.inputs[1]);
    axes = conv.window.resolve(spatial_extents(plan.shape(node.inputs[0]), conv.layout),
                               Shape(weights.begin() + 2, weights.end()));
    is_depthwise = weights[1] == 1 && weights[0] == conv.groups;
    is_product = !is_depthwise && conv.groups == 1 && std::all_of(axes.begin(), axes.end(), is_pointwise);
    groups = is_depthwise ? 1 : conv.groups;
  }
  const char* name() const { return is_depthwise ? "conv.depthwise" : is_product ? "conv.pointwise" : "conv"; }

  /// A filter as [groups, down, across, inputs, outputs].
  View operator()(const View& plain) const { return grouped(plain, groups).permuted({0, 3, 4, 2, 1}); }

  std::vector<WindowAxis> axes;
  bool is_depthwise = false;
  bool is_product = false;
  int64_t groups = 1;  ///< Of the packed filter.
};

void convolve(Lowering& plan, const Node& node, const ConvolutionForm& form, Images images) {
  const View filter = packed_filter(plan, node, "filter", form);
  if (form.is_depthwise) {
    emit_sliding(plan, WINDOW_FILTER, bias_flag(node), parameters_of(images, 1, filter), images, filter);
  } else if (form.is_product) {
    if (images.epilogue.residual.start) images.epilogue.residual = *images.epilogue.residual.reshaped(images.y.shape);
    const View weights = filter.sliced(1, 0, images.x.columns()).sliced(2, 0, images.y.columns());
    emit_matmul(plan, images.x, {weights, bias_flag(node) != 0}, images.y, images.epilogue);
  } else if (form.groups != 1 || !emit_winograd(plan, node, images, filter)) {
    emit_convolution(plan, node, images, form.groups, filter);
  }
}

void lower_convolution(Lowering& plan, const Node& node, const Conv& conv) {
  const ConvolutionForm form(plan, node, conv);
  Epilogue epilogue = absorb_epilogue(plan, node, form.name(), true);
  convolve(plan, node, form, images_of(plan, plan.view(node.inputs[0]), conv.layout, form.axes, std::move(epilogue)));
}

void lower_quantized_convolution(Lowering& plan, const Node& node, const QuantizedConv& op) {
  const ConvolutionForm form(plan, node, op.conv);
  plan.describe(format("{}.int8", form.name()));
  if (has_fixed_quantization(plan, node)) {
    const Images images = images_of(plan, plan.view(node.inputs[0]), op.conv.layout, form.axes, {node.outputs[0]});
    if (!form.is_depthwise) return convolve_bytes(plan, node, images, {op.input, op.result}, form);
    return filter_bytes(plan, node, images, {op.input, op.result}, packed_filter(plan, node, "filter", form));
  }
  Images images = images_of(plan, centered_input(plan, node, op.input), op.conv.layout, form.axes, {node.outputs[0]});
  const View y = images.y;
  images.y = place_for_sums(plan, y);
  convolve(plan, node, form, images);
  finish_product(plan, node, op.input, op.result, images.y, y);
}

/// The outputs `first`, `first + stride`, ... of a transposed convolution are a plain one with some of the taps.
struct Phase {
  WindowAxis window;
  SliceAxis taps;
};

Phase phase_of(const WindowAxis& axis, int64_t first) {
  const int64_t step = axis.stride / std::gcd(axis.stride, axis.dilation);
  int64_t tap = 0;
  while (tap < axis.kernel && (first + axis.pad_begin - tap * axis.dilation) % axis.stride != 0) ++tap;
  const int64_t count = ceil_div(axis.kernel - tap, step);
  return {{axis.input, ceil_div(axis.output - first, axis.stride), count, 1, -step * axis.dilation / axis.stride,
           (tap * axis.dilation - first - axis.pad_begin) / axis.stride},
          {count == 0 ? 0 : tap, step, count}};
}

void lower_transposed(Lowering& plan, const Node& node, const ConvTranspose& conv) {
  const Shape& weights = plan.shape(node.inputs[1]);
  const std::vector<WindowAxis> axes =
      conv.resolve(spatial_extents(plan.shape(node.inputs[0]), conv.layout), Shape(weights.begin() + 2, weights.end()));
  const Images whole = images_of(plan, plan.view(node.inputs[0]), conv.layout, axes,
                                 absorb_epilogue(plan, node, "conv.transposed", false));
  for (int64_t top = 0; top < std::min(whole.down.stride, whole.down.output); ++top) {
    for (int64_t left = 0; left < std::min(whole.across.stride, whole.across.output); ++left) {
      const Phase down = phase_of(whole.down, top);
      const Phase across = phase_of(whole.across, left);
      const View y = whole.y.sliced(1, top, down.window.output, whole.down.stride)
                         .sliced(2, left, across.window.output, whole.across.stride);
      const std::string form =
          format("taps from {},{} by {},{}", down.taps.start, across.taps.start, down.taps.step, across.taps.step);
      const View filter = packed_filter(plan, node, form, [&](const View& plain) {
        return grouped(plain, conv.groups)
            .permuted({0, 3, 4, 1, 2})
            .sliced(1, down.taps.start, down.taps.count, down.taps.step)
            .sliced(2, across.taps.start, across.taps.count, across.taps.step);
      });
      emit_convolution(plan, node, {whole.x, y, whole.epilogue, down.window, across.window}, conv.groups, filter);
    }
  }
}

std::vector<WindowAxis> axes_of(Lowering& plan, const Node& node, const Pool& pool) {
  return pool.window.resolve(spatial_extents(plan.shape(node.inputs[0]), pool.layout), pool.kernel);
}

void lower_pool(Lowering& plan, const Node& node, const Pool& pool) {
  const Images images = images_of(plan, plan.view(node.inputs[0]), pool.layout, axes_of(plan, node, pool),
                                  absorb_epilogue(plan, node, "pool", false));
  WindowParameters p = parameters_of(images, 1, {});
  if (pool.kind == PoolKind::Max) {
    const DType dtype = plan.dtype(node.inputs[0]);
    p.b_start = is_float(dtype) ? std::bit_cast<int>(-INFINITY) : quant_min(dtype);
    return emit_sliding(plan, WINDOW_MAX, 0, p, images);
  }
  const int64_t counted = pool.count_padding ? 1 : 0;
  p.b_start = narrow(-counted * images.down.pad_begin);
  p.b_row = narrow(images.down.input + counted * images.down.pad_end);
  p.c_start = narrow(-counted * images.across.pad_begin);
  p.c_row = narrow(images.across.input + counted * images.across.pad_end);
  emit_sliding(plan, WINDOW_AVERAGE, 0, p, images);
}

void lower_quantized_average(Lowering& plan, const Node& node, const QuantizedAveragePool& op) {
  plan.describe("pool.int8");
  const std::vector<WindowAxis> axes = axes_of(plan, node, op.pool);
  Images images = images_of(plan, plan.view(node.inputs[0]), op.pool.layout, axes, {node.outputs[0]});
  const View y = std::exchange(images.y, place_for_sums(plan, images.y));
  WindowParameters p = parameters_of(images, 1, {});
  p.a_zero = narrow(op.input.zero_point);
  emit_sliding(plan, WINDOW_SUM, 0, p, images);
  finish_average(plan, op, axes, images.y, y);
}

Refusal window_refusal(const Offer& offer) {
  const Type& x = offer.input(0);
  if (x.rank() != 3 && x.rank() != 4) return "the GPU kernels take one or two spatial axes";
  const auto* average = offer.node.op.as<QuantizedAveragePool>();
  if (const Pool* pool = average != nullptr ? &average->pool : offer.node.op.as<Pool>()) {
    const bool takes_quantized = is_8_bit(x.dtype) && (average != nullptr || pool->kind == PoolKind::Max);
    if (pool->with_indices || !(is_float(x.dtype) || takes_quantized))
      return "the GPU kernel pools only floats and 8-bit values, without indices";
    const int64_t taps = element_count(pool->kernel);
    return unless(2 * taps <= longest_sum, format("a window of {} elements is too large for one GPU thread", taps));
  }
  const Shape& filter = *offer.input(1).shape;
  const int64_t taps = element_count({filter.begin() + 2, filter.end()});
  return offer.sum_refusal(taps * (2 + filter[offer.node.op.as<ConvTranspose>() != nullptr ? 0 : 1]));
}

}  // namespace

Rows window_rows() {
  static constexpr Row rows[] = {
      row<Conv, lower_convolution>(window_refusal),
      row<ConvTranspose, lower_transposed>(window_refusal),
      row<Pool, lower_pool>(window_refusal),
      row<QuantizedConv, lower_quantized_convolution>(window_refusal),
      row<QuantizedAveragePool, lower_quantized_average>(window_refusal),
  };
  return rows;
}

}  // namespace plumb::gpu
