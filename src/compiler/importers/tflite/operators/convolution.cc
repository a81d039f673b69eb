#include <algorithm>
#include <utility>

#include "compiler/importers/tflite/int16_layers.h"
#include "compiler/importers/tflite/operator_table.h"
#include "compiler/importers/tflite/operators/windows.h"
#include "compiler/importers/tflite/quantization.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/quantized.h"

namespace plumb::tflite {
namespace {

constexpr Layout layout = Layout::ChannelsLast;

/// A CONV_2D or a DEPTHWISE_CONV_2D, which can be applied to another input through another window.
class Convolution {
 public:
  explicit Convolution(const TfliteNode& node)
      : node_(node), weights_(node, 0, 1, 2), is_depthwise_(node.def().op == "DEPTHWISE_CONV_2D") {
    enum { Padding, StrideW, StrideH, FusedActivation, DilationW, DilationH };
    // A depthwise convolution has its multiplier after the strides.
    const int later = is_depthwise_ ? 1 : 0;
    const FlatTable& options = node.options();
    window = window_of(node, {options.integer(StrideH), options.integer(StrideW)},
                       {options.integer(DilationH + later, 1), options.integer(DilationW + later, 1)});
    activation_ = activation_of(node, FusedActivation + later);
  }

  Expr apply(Expr x) const {
    const Conv conv{window, groups(), layout};
    if (weights_.is_integer()) {
      const QuantizedConv op{conv, quantization_of(node_.tensor(0)), quantized_result(node_, activation_)};
      return x.apply(op, {filter(weights_.quantized()), node_.optional(2), weights_.scales(), weights_.zero_points()});
    }
    if (weights_.runs_quantized()) {
      enum { QuantizedBiasType = 6 };
      const int64_t zero_point = quantization_of(node_.tensor(0)).zero_point;
      const Expr sums = exact_sums(x, zero_point, filter(weights_.quantized()), weights_.zero_points(), conv);
      const Rescaling rescaling =
          is_depthwise_ ? Rescaling::Sums64 : convolution_rescaling(node_, weights_, QuantizedBiasType);
      return quantized_layer(node_, weights_, sums, rescaling, activation_);
    }
    if (weights_.is_dynamic_range()) return activated(with_dynamic_range(x, conv), activation_);
    return activated(dequantized(x, node_.tensor(0)).apply(conv, {filter(weights_.real()), weights_.real_bias()}),
                     activation_);
  }

  Window window;

 private:
  Expr filter(Expr stored) const { return stored.transpose(is_depthwise_ ? Ints{3, 0, 1, 2} : Ints{0, 3, 1, 2}); }

  int64_t groups() const {
    enum { DepthMultiplier = 3 };
    require(node_.rank(0) == 4 && node_.rank(1) == 4, "the input and the filter must have rank 4");
    const int64_t channels = node_.dim(0, 3);
    if (!is_depthwise_) return std::max<int64_t>(channels / std::max<int64_t>(node_.dim(1, 3), 1), 1);
    if (channels != unknown_dim) return channels;
    return node_.dim(1, 3) / std::max<int64_t>(node_.options().integer(DepthMultiplier), 1);
  }

  Expr with_dynamic_range(Expr x, const Conv& conv) const {
    const std::vector<float>& scales = node_.tensor(1).scales;
    const bool has_one_scale = std::equal(scales.begin() + 1, scales.end(), scales.begin());
    const DynamicQuantized input(x, {1, 2, 3}, is_depthwise_ || conv.groups != 1 || !has_one_scale);
    // Padding holds the zero point, of which the integer operator takes one for the whole batch.
    if (input.zero_point && x.dim(0) != 1)
      return input.real().apply(conv, {filter(weights_.real()), weights_.real_bias()});
    const Expr zero_point = input.zero_point ? input.zero_point.as_scalar().cast(DType::Int8) : Expr();
    const Expr sums = input.quantized.cast(DType::Int8)
                          .apply(QuantizedConv{conv, {}, {DType::Float32}},
                                 {filter(weights_.quantized()), {}, weights_.scales(), {}, zero_point});
    return plus(sums * input.scale, weights_.real_bias());
  }

  const TfliteNode& node_;
  Weights weights_;
  bool is_depthwise_;
  Activation activation_;
};

Results conv_2d(const TfliteNode& node) { return Convolution(node).apply(node.input(0)); }

Window volume_window(const TfliteNode& node) {
  enum { Padding, StrideD, StrideW, StrideH, FusedActivation, DilationD, DilationW, DilationH };
  const FlatTable& options = node.options();
  return window_of(node, {options.integer(StrideD), options.integer(StrideH), options.integer(StrideW)},
                   {options.integer(DilationD, 1), options.integer(DilationH, 1), options.integer(DilationW, 1)});
}

constexpr int volume_activation = 4;

Results conv_3d(const TfliteNode& node) {
  const Expr y =
      node.real(0).apply(Conv{volume_window(node), 1, layout}, {node.real(1).transpose({4, 3, 0, 1, 2}), node.real(2)});
  return activated(y, activation_of(node, volume_activation));
}

/// What a transposed convolution cuts from both ends of its full result to reach the spatial extents `size`.
std::pair<Expr, Expr> transposed_crops(Expr x, Expr filter, const Window& window, Expr size) {
  const int rank = window.spatial_rank();
  const bool is_same = window.padding != Padding::Explicit;
  Ints reaches;
  for (int i = 0; i < rank; ++i) {
    require(filter.dim(2 + i) > 0 && window.strides[i] > 0, "the filter's extents and the strides must be positive");
    reaches.push_back(checked_mul(filter.dim(2 + i) - 1, window.dilations[i]) + 1);
  }
  const Expr strides = x.ints(window.strides);
  const Expr before = is_same ? maximum((size - 1) / strides * strides + x.ints(reaches) - size, 0) / 2 : size * 0;
  return {before, (x.shape(1, 1 + rank) - 1) * strides + x.ints(reaches) - before - size};
}

/// The gradient of the convolution through `window` of an image with the spatial extents `size`.
Expr transposed(Expr x, Expr filter, Expr bias, Window window, Expr size) {
  const int rank = window.spatial_rank();
  const auto [before, after] = transposed_crops(x, filter, window, size);
  window.padding = Padding::Explicit;
  ConvTranspose op{window, 1, layout};
  const std::optional<Ints> known_before = before.known_ints();
  const std::optional<Ints> known_after = after.known_ints();
  if (known_before && known_after) {
    op.window.pads_begin = *known_before;
    for (int i = 0; i < rank; ++i) {
      op.window.pads_end[i] = std::max<int64_t>((*known_after)[i], 0);
      op.output_padding.push_back(op.window.pads_end[i] - (*known_after)[i]);
    }
    return x.apply(op, {filter, bias});
  }
  Expr y = x.apply(op, {filter});
  for (int i = 0; i < rank; ++i) y = y.pad(1 + i, 0 - before.slice(0, i, i + 1), 0 - after.slice(0, i, i + 1));
  return plus(y, bias);
}

/// The output's spatial extents: as declared, since a free batch makes the whole first input a computed one.
Expr transposed_size(const TfliteNode& node, int spatial_rank) {
  const Expr given = node.indices(0).slice(0, 1, 1 + spatial_rank);
  if (given.is_constant() || node.result().type().rank() != spatial_rank + 2) return given;
  const Shape declared = spatial_extents(node.result().shape, layout);
  return is_static(declared) ? given.ints(declared) : given;
}

/// The outputs at one place within a stride see every stride-th tap. So this is a plain convolution with a set of
/// channels for each place, whose results are then interleaved.
Expr transposed_quantized(const TfliteNode& node, const Weights& weights, const Window& window, Activation activation) {
  const Expr x = node.input(2);
  Expr filter = weights.quantized().transpose({3, 0, 1, 2});
  const Expr size = transposed_size(node, 2);
  const Expr before = transposed_crops(x, filter, window, size).first;
  const Ints& strides = window.strides;
  Conv conv{Window::dense(2), 1, layout};
  Ints taps;
  for (const int i : {0, 1}) {
    taps.push_back((filter.dim(2 + i) - 1) / strides[i] + 1);
    filter = filter.pad(2 + i, 0, checked_mul(taps[i], strides[i]) - filter.dim(2 + i),
                        static_cast<double>(node.tensor(1).zero_points[0]));
    const Expr places = (before + size - 1).slice(0, i, i + 1) / strides[i] + 1;
    const std::optional<double> surplus = (places - x.extent(1 + i)).known_scalar();
    conv.window.pads_begin[i] = taps[i] - 1;
    conv.window.pads_end[i] = surplus ? std::max<int64_t>(static_cast<int64_t>(*surplus), 0) : taps[i];
  }
  const Expr outputs = filter.extent(1);
  filter = filter.view({filter.shape(0, 2), taps[0], strides[0], taps[1], strides[1]}).flip(2).flip(4);
  filter = filter.transpose({3, 5, 1, 0, 2, 4}).view({-1, filter.extent(0), taps[0], taps[1]});
  const auto for_each_place = [&](Expr values) {
    return values && values.rank() > 0 ? values.expand({strides[0], strides[1], outputs}).as_vector() : values;
  };
  const QuantScale from = quantization_of(node.tensor(2));
  const Expr zero_points = for_each_place(weights.zero_points());
  Expr y = weights.is_integer()
               ? x.apply(QuantizedConv{conv, from, quantized_result(node, activation)},
                         {filter, for_each_place(node.optional(3)), for_each_place(weights.scales()), zero_points})
               : exact_sums(x, from.zero_point, filter, zero_points, conv);
  const Extents image{y.extent(0), y.shape(1, 3) * y.ints(strides), outputs};
  y = y.view({y.shape(0, 3), strides[0], outputs * strides[1]}).transpose({0, 1, 3, 2, 4}).view(image);
  y = y.apply(Slice{}, {before, before + size, y.ints({1, 2})});
  if (weights.is_integer()) return y;
  enum { QuantizedBiasType = 4 };
  return quantized_layer(node, weights, y, convolution_rescaling(node, weights, QuantizedBiasType), activation);
}

Results transpose_conv(const TfliteNode& node) {
  enum { Padding, StrideW, StrideH, FusedActivation };
  const Weights weights(node, 2, 1, 3);
  const Window window = window_of(node, {node.options().integer(StrideH), node.options().integer(StrideW)}, {1, 1});
  if (weights.runs_quantized())
    return transposed_quantized(node, weights, window, activation_of(node, FusedActivation));
  const Expr x = weights.is_dynamic_range() ? DynamicQuantized(node.input(2), {1, 2, 3}, true).real() : node.real(2);
  const Expr y =
      transposed(x, weights.real().transpose({3, 0, 1, 2}), weights.real_bias(), window, transposed_size(node, 2));
  return activated(y, activation_of(node, FusedActivation));
}

Results conv_3d_transpose(const TfliteNode& node) {
  const Expr y = transposed(node.real(2), node.real(1).transpose({4, 3, 0, 1, 2}), node.real(3), volume_window(node),
                            transposed_size(node, 3));
  return activated(y, activation_of(node, volume_activation));
}

/// MediaPipe's operator from the time before TRANSPOSE_CONV had a bias. Its options are three int32 values.
Results transpose_conv_with_bias(const TfliteNode& node) {
  enum { Same = 1 };
  const auto option = [&](size_t i) { return load<int32_t>(node.def().custom_options, i * sizeof(int32_t)); };
  Window window = Window::dense(2);
  window.strides = {option(2), option(1)};
  if (option(0) == Same) window.padding = Padding::SameUpper;
  const Expr filter = node.real(1).transpose({3, 0, 1, 2});
  return node.real(0).apply(ConvTranspose{window, 1, layout}, {filter, node.real(2)});
}

/// The block's extents, one for each spatial axis.
Ints block_of(const TfliteNode& node) {
  Ints block = node.constant_ints(1);
  require(std::ssize(block) < node.rank(0) && std::all_of(block.begin(), block.end(), [](int64_t n) { return n > 0; }),
          "the block {} does not fit the input", block);
  return block;
}

Expr margin(const TfliteNode& node, int64_t axis, int64_t side) { return node.indices(2).at(0, axis).at(0, side); }

/// From [N, H / h, h, W / w, w, ...] to [h, w, N, H / h, W / w, ...].
Ints blocks_first(int blocked_axes, int rank) {
  Ints order;
  for (int i = 0; i < blocked_axes; ++i) order.push_back(2 + 2 * i);
  order.push_back(0);
  for (int i = 0; i < blocked_axes; ++i) order.push_back(1 + 2 * i);
  while (std::ssize(order) < rank + blocked_axes) order.push_back(std::ssize(order));
  return order;
}

Results space_to_batch(const TfliteNode& node) {
  const Ints block = block_of(node);
  const int axes = static_cast<int>(block.size());
  const double fill = node.result().is_quantized() ? static_cast<double>(node.result().zero_points[0]) : 0;
  Expr x = node.input(0);
  Extents split{x.extent(0)};
  Extents merged{x.extent(0) * element_count(block)};
  for (int i = 0; i < axes; ++i) {
    x = x.pad(1 + i, margin(node, i, 0), margin(node, i, 1), fill);
    merged.emplace_back(x.extent(1 + i) / block[i]);
    split.insert(split.end(), {merged.back(), block[i]});
  }
  for (Extents* shape : {&split, &merged}) shape->emplace_back(x.shape(1 + axes));
  return x.view(split).transpose(blocks_first(axes, node.rank(0))).view(merged);
}

/// TensorFlow writes a dilated convolution as a dense one between SPACE_TO_BATCH_ND and BATCH_TO_SPACE_ND.
std::optional<Expr> as_dilated_convolution(const TfliteNode& node, const Ints& block) {
  const std::optional<TfliteNode> inner = node.producer(0, {"CONV_2D", "DEPTHWISE_CONV_2D"});
  const std::optional<TfliteNode> first = inner ? inner->producer(0, {"SPACE_TO_BATCH_ND"}) : std::nullopt;
  if (!inner || !first || block.size() != 2 || block_of(*first) != block) return {};
  const std::optional<Ints> pads = first->input(2).known_ints();
  const std::optional<Ints> crops = node.input(2).known_ints();
  Convolution conv(*inner);
  Window& window = conv.window;
  if (!pads || !crops || pads->size() != 4 || crops->size() != 4 || window.padding != Padding::Explicit ||
      window.strides != Ints{1, 1} || window.dilations != Ints{1, 1} || Weights(*inner, 0, 1, 2).is_dynamic_range()) {
    return {};
  }
  window.dilations = block;
  const auto border = [&](size_t i) { return checked_add((*pads)[i], checked_mul((*crops)[i], -1)); };
  window.pads_begin = {border(0), border(2)};
  window.pads_end = {border(1), border(3)};
  if (!is_static(window.pads_begin) || !is_static(window.pads_end)) return {};
  // The work is the convolution's, so it goes by that name too.
  Origin origin = node.scope().builder.origin();
  origin.insert(origin.begin(), {inner->result().name, std::string(inner->def().op)});
  node.scope().builder.set_origin(std::move(origin));
  return conv.apply(first->input(0));
}

Results batch_to_space(const TfliteNode& node) {
  const Ints block = block_of(node);
  if (const std::optional<Expr> dilated = as_dilated_convolution(node, block)) return *dilated;
  const int axes = static_cast<int>(block.size());
  const Expr x = node.input(0);
  const Expr batch = x.extent(0) / element_count(block);
  const Expr whole = x.shape(1, 1 + axes) * x.ints(block);
  Expr y = x.view({x.ints(block), batch, x.shape(1)})
               .transpose(inverse_permutation(blocks_first(axes, node.rank(0))))
               .view({batch, whole, x.shape(1 + axes)});
  for (int i = 0; i < axes; ++i) y = y.slice(1 + i, margin(node, i, 0), y.extent(1 + i) - margin(node, i, 1));
  return y;
}

constexpr SourceOperator operators[] = {
    {"BATCH_TO_SPACE_ND", batch_to_space},
    {"CONV_2D", conv_2d},
    {"CONV_3D", conv_3d},
    {"CONV_3D_TRANSPOSE", conv_3d_transpose},
    {"Convolution2DTransposeBias", transpose_conv_with_bias},
    {"DEPTHWISE_CONV_2D", conv_2d},
    {"SPACE_TO_BATCH_ND", space_to_batch},
    {"TRANSPOSE_CONV", transpose_conv},
};

}  // namespace

Family convolution_operators() { return operators; }

}  // namespace plumb::tflite
