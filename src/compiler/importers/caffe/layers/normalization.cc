#include "compiler/importers/caffe/layer.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/pool.h"

namespace plumb::caffe {
namespace {

Exprs softmax(const CaffeLayer& layer) { return {layer.input().apply(Softmax{layer.axis(1)})}; }

int64_t channels_of(Expr x) { return x.rank() > 1 ? x.dim(1) : 1; }

Expr per_channel(Expr x, Expr factor, Expr shift) {
  return x.rank() > 1 ? x * aligned(factor, x, 1) + aligned(shift, x, 1) : x * factor + shift;
}

/// With the scale and the bias that are stored from blob `first` on.
Expr rescaled(const CaffeLayer& layer, Expr x, size_t first) {
  return per_channel(x, layer.blob(first, {channels_of(x)}), layer.blob(first + 1, {channels_of(x)}));
}

/// With the mean and the variance that are stored from blob `first` on, both times `share`.
Expr with_stored_moments(const CaffeLayer& layer, size_t first, double share, float epsilon) {
  const Expr x = layer.input();
  const Expr factor = 1 / (layer.blob(first + 1, {channels_of(x)}) * share + epsilon).unary(UnaryKind::Sqrt);
  return per_channel(x, factor, layer.blob(first, {channels_of(x)}) * -share * factor);
}

Expr with_own_moments(Expr x, float epsilon) {
  Ints axes = identity_permutation(x.rank());
  std::erase(axes, 1);
  return x.apply(Norm{axes, epsilon});
}

Exprs batch_norm(const CaffeLayer& layer) {
  const float epsilon = layer.options.real("eps", 1e-5F);
  layer.options.ignore({"moving_average_fraction"});
  // NVIDIA's fork keeps a scale and a bias in this layer: behind the three blobs of the statistics, or in DIGITS
  // before.
  const bool has_scale = layer.options.flag("scale_bias") || layer.blobs.size() == 5;
  const bool is_digits = layer.blobs.size() == 5 && layer.blobs[4].size() == 1 && layer.blobs[2].size() > 1;
  Expr y;
  if (!layer.options.flag("use_global_stats", true)) {
    y = with_own_moments(layer.input(), epsilon);
  } else if (is_digits) {
    y = with_stored_moments(layer, 2, 1, epsilon);
  } else {
    // The stored moments are running sums, and the third blob is the sum of their weights.
    const double total = layer.blob(2, {1}).known_scalar().value_or(0);
    y = with_stored_moments(layer, 0, total == 0 ? 0 : 1 / total, epsilon);
  }
  return {has_scale ? rescaled(layer, y, is_digits ? 0 : 3) : y};
}

/// Forks disagree on this layer. Its options tell SegNet's and ENet's from PSPNet's and ICNet's.
Exprs bn(const CaffeLayer& layer) {
  const Field& options = layer.options;
  if (options.has("bn_mode")) {
    const bool learns = options.choice("bn_mode", {"LEARN", "INFERENCE"}, "") == "LEARN";
    return {rescaled(layer, learns ? with_own_moments(layer.input(), 1e-9F) : layer.input(), 0)};
  }
  options.ignore({"momentum"});
  // Forks with four blobs agree on them, and use the stored statistics for inference whether it is frozen or not.
  if (!options.has("frozen") && layer.blobs.size() != 4) {
    fail(ErrorCode::Unsupported,
         "forks disagree on it; Plumb knows SegNet's, with 'bn_mode', and PSPNet's, with 'frozen' or four blobs");
  }
  options.ignore({"frozen"});
  return {rescaled(layer, with_stored_moments(layer, 2, 1, options.real("eps", 1e-5F)), 0)};
}

/// The second bottom of a Scale or Bias, or else its first blob, which covers `num_axes` axes of the first bottom.
Expr operand(const CaffeLayer& layer) {
  const Exprs& in = layer.inputs(1, 2);
  const int64_t count = layer.options.integer("num_axes", 1);
  if (in.size() == 2) return in[1];
  if (count == 0) return layer.blob(0, {});
  const int axis = layer.axis(1);
  return layer.blob(0, extents_of(in[0], axis, count < 0 ? INT64_MAX : axis + count));
}

Expr placed(const CaffeLayer& layer, Expr values) {
  layer.options.ignore({"axis"});
  return values.rank() == 0 ? values : aligned(values, layer.bottoms[0], layer.axis(1));
}

Exprs scale(const CaffeLayer& layer) {
  const Expr factor = operand(layer);
  const Expr y = layer.bottoms[0] * placed(layer, factor);
  if (!layer.options.flag("bias_term")) return {y};
  return {y + placed(layer, layer.blob(2 - layer.bottoms.size(), extents_of(factor)))};
}

Exprs bias(const CaffeLayer& layer) {
  const Expr addend = placed(layer, operand(layer));
  return {layer.bottoms[0] + addend};
}

Exprs lrn(const CaffeLayer& layer) {
  const Expr x = layer.input();
  const Field& options = layer.options;
  const int64_t size = options.positive("local_size", 5);
  require(size % 2 == 1 && x.rank() == 4, "it needs an odd local_size and four axes, but has {} and {}", size,
          x.type());
  const bool across = options.choice("norm_region", {"ACROSS_CHANNELS", "WITHIN_CHANNEL"}, "") != "WITHIN_CHANNEL";
  Pool mean{PoolKind::Average, {size, across ? 1 : size}, Window::dense(2)};
  mean.count_padding = true;
  mean.window.pads_begin = mean.window.pads_end = {size / 2, across ? 0 : size / 2};
  const Expr squares = x * x;
  const Expr means =
      across ? squares.reshape({0, 1, x.dim(1), -1}).apply(mean).reshape(extents_of(x)) : squares.apply(mean);
  // Within a channel Caffe adds 1, whatever `k` is.
  const float k = options.real("k", 1);
  return {x * power(means * options.real("alpha", 1) + (across ? k : 1.0F), -options.real("beta", 0.75F))};
}

Exprs mvn(const CaffeLayer& layer) {
  const Expr x = layer.input();
  const Expr axes = x.axes_from(layer.options.flag("across_channels") ? 1 : 2);
  const float epsilon = layer.options.real("eps", 1e-9F);
  const Expr deviation = x - x.apply(Reduce{ReduceKind::Mean}, {axes});
  if (!layer.options.flag("normalize_variance", true)) return {deviation};
  const Expr variance = (deviation * deviation).apply(Reduce{ReduceKind::Mean}, {axes});
  return {deviation / (variance.unary(UnaryKind::Sqrt) + epsilon)};
}

/// SSD's L2 normalisation. Other forks have a layer of this name without a scale.
Exprs normalize(const CaffeLayer& layer) {
  const Expr x = layer.input();
  const Expr axes = layer.options.flag("across_spatial", true) ? x.axes_from(1) : x.ints({1});
  const Expr sums = x.apply(Reduce{ReduceKind::SumSquare}, {axes}) + layer.options.real("eps", 1e-10F);
  const Expr unit = x / sums.unary(UnaryKind::Sqrt);
  if (layer.blobs.empty() && layer.options.fields.empty()) return {unit};
  return {unit * aligned(layer.blob(0, {layer.options.flag("channel_shared", true) ? 1 : x.dim(1)}), x, 1)};
}

constexpr SourceLayer layers[] = {
    {"BN", "bn_param", bn},          {"BatchNorm", "batch_norm_param", batch_norm},
    {"Bias", "bias_param", bias},    {"LRN", "lrn_param", lrn},
    {"MVN", "mvn_param", mvn},       {"Normalize", "norm_param", normalize},
    {"Scale", "scale_param", scale}, {"Softmax", "softmax_param", softmax},
};

}  // namespace

Family normalization_layers() { return layers; }

}  // namespace plumb::caffe
