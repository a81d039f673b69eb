#include <functional>

#include "compiler/importers/onnx/operator_table.h"
#include "compiler/importers/onnx/operators/quantization.h"
#include "compiler/importers/onnx/operators/windows.h"
#include "runtime/core/limits.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/reshape.h"

namespace plumb::onnx {
namespace {

Expr cast_like(Expr value, Expr model) { return value ? value.cast(model.dtype()) : value; }

template <bool log>
Results softmax(OnnxNode& node) {
  const Expr x = node.input(0);
  if (node.opset() >= 13) return x.apply(Softmax{node.integer("axis", -1), log});
  // Older versions normalise over all the axes from `axis` on.
  const int64_t axis = node.integer("axis", 1);
  if (axis == -1 || (axis >= 0 && axis == x.rank() - 1)) return x.apply(Softmax{axis, log});
  return x.apply(Flatten{axis}).apply(Softmax{1, log}).view({x.shape()});
}

Results batch_normalization(OnnxNode& node) {
  const Expr x = node.input(0).widened();
  // Without `spatial`, the parameters have an entry for each element of a sample.
  const bool spatial = node.flag("spatial", true);
  const double momentum = node.real("momentum", 0.9);
  Expr mean = cast_like(node.weight(3), x);
  Expr variance = cast_like(node.weight(4), x);
  Exprs results(1);
  if (node.opset() < 7 ? !node.flag("is_test", !node.wants(1)) : node.flag("training_mode")) {
    const Expr axes = join(node.builder(), {0, x.axes_from(2)});
    const Expr batch_mean = x.apply(Reduce{ReduceKind::Mean, false}, {axes});
    const Expr deviation = x - per_channel(batch_mean, x);
    const Expr batch_variance = (deviation * deviation).apply(Reduce{ReduceKind::Mean, false}, {axes});
    results.push_back((mean * momentum + batch_mean * (1 - momentum)).cast(node.input(3).dtype()));
    results.push_back((variance * momentum + batch_variance * (1 - momentum)).cast(node.input(4).dtype()));
    mean = batch_mean;
    variance = batch_variance;
  }
  Expr factor = cast_like(node.weight(1), x) / (variance + node.real("epsilon", 1e-5)).unary(UnaryKind::Sqrt);
  Expr shift = cast_like(node.weight(2), x) - mean * factor;
  if (spatial) {
    factor = per_channel(factor, x);
    shift = per_channel(shift, x);
  }
  results[0] = (x * factor + shift).cast(node.input(0).dtype());
  return results;
}

/// Normalises over all the axes from `first` on. Scale and bias broadcast to `x`.
Expr normalize_from(Expr x, int64_t first, Norm op, Expr scale, Expr bias) {
  if (x.rank() < 0 && first >= 0) {
    op.axes = {1};
    return plus(x.apply(Flatten{first}).apply(op).view({x.shape()}) * scale, bias);
  }
  const int64_t rank = x.rank() < 0 ? limits::rank : x.rank();
  for (int64_t axis = normalize_axis(first, rank); axis < rank; ++axis) op.axes.push_back(axis - rank);
  return x.apply(op, {scale, bias});
}

Results instance_normalization(OnnxNode& node) {
  const Expr x = node.input(0);
  const Expr scale = per_channel(node.weight(1), x);
  return normalize_from(x, 2, {.epsilon = node.real("epsilon", 1e-5)}, scale, per_channel(node.weight(2), x));
}

/// Scale and bias have an entry for each channel, or for each group.
Expr normalize_groups(Expr x, int64_t groups, double epsilon, Expr scale, Expr bias) {
  const Expr grouped = x.view({x.extent(0), groups, x.extent(1) / groups, product(x.shape(2))});
  const Exprs parameters{cast_like(scale, x).reshape({groups, -1, 1}), cast_like(bias, x).reshape({groups, -1, 1})};
  return grouped.apply(Norm{{2, 3}, epsilon}, parameters).view({x.shape()});
}

Results group_normalization(OnnxNode& node) {
  node.ignore("stash_type");  // Moments are always taken in float32 or better.
  return normalize_groups(node.input(0), node.positive("num_groups"), node.real("epsilon", 1e-5), node.weight(1),
                          node.weight(2));
}

Results fused_group_norm(OnnxNode& node) {
  const bool channels_last = node.flag("channels_last", true);
  const Expr x = channels_last ? node.input(0).transpose({0, 3, 1, 2}) : node.input(0);
  Expr y = normalize_groups(x, node.positive("groups"), node.real("epsilon", 1e-5), node.weight(1), node.weight(2));
  if (node.flag("activation")) y = y.unary(UnaryKind::Silu);
  return channels_last ? y.transpose({0, 2, 3, 1}) : y;
}

/// The mean and the inverse standard deviation, as far as the node wants them as outputs 1 and 2.
Exprs moments(OnnxNode& node, Expr x, int64_t first_axis, const Norm& op) {
  if (!node.wants(1) && !node.wants(2)) return {{}, {}};
  const Expr axes = x.axes_from(0).slice(0, first_axis, INT64_MAX);
  const Expr precise = x.widened();
  const Expr mean = precise.apply(Reduce{ReduceKind::Mean}, {axes});
  const Expr deviation = op.center ? precise - mean : precise;
  const Expr variance = (deviation * deviation).apply(Reduce{ReduceKind::Mean}, {axes});
  const DType stash = node.dtype("stash_type", DType::Float32);
  return {mean.cast(stash), (variance + op.epsilon).unary(UnaryKind::Sqrt).unary(UnaryKind::Reciprocal).cast(stash)};
}

template <bool center>
Results layer_normalization(OnnxNode& node) {
  node.ignore("stash_type");
  const Expr scale = node.weight(1);
  // The result has the type of the scale, which ONNX Runtime's versions let differ from that of the input.
  const Expr x =
      size_of(scale.dtype()) > size_of(node.input(0).dtype()) ? cast_like(node.input(0), scale) : node.input(0);
  const int64_t axis = node.integer("axis", -1);
  const Norm op{.epsilon = node.real("epsilon", 1e-5), .center = center};
  const Expr y = normalize_from(x, axis, op, cast_like(scale, x), cast_like(node.weight(2), x)).cast(scale.dtype());
  const Exprs statistics = moments(node, x, axis, op);
  if (center) return {y, statistics[0], statistics[1]};
  return {y, statistics[1]};
}

template <bool center>
Results skip_layer_normalization(OnnxNode& node) {
  const Expr sum = plus(node.input(0), node.weight(center ? 4 : 3)) + node.input(1);
  const Norm op{.epsilon = node.real("epsilon", 1e-12), .center = center};
  const Expr y = normalize_from(sum, -1, op, node.weight(2), center ? node.weight(3) : Expr());
  const Exprs statistics = moments(node, sum, -1, op);
  return {y, statistics[0], statistics[1], sum};
}

/// The rows that `ids` pick from the table at an input.
using EmbeddingReader = std::function<Expr(size_t table, Expr ids)>;

Exprs embed_and_normalize(OnnxNode& node, const EmbeddingReader& rows, Expr positions, Expr scale, Expr bias) {
  const Expr ids = node.input(0);
  Expr sum = rows(2, ids) + rows(3, positions ? positions : ids.extent(1).iota());
  if (node.has(1) || node.has(4)) sum = sum + rows(4, node.input(1));
  const Expr y = normalize_from(sum, -1, {.epsilon = node.real("epsilon", 1e-12)}, scale, bias);
  const Expr lengths = node.has(7) ? equal(node.input(7), 1).cast(DType::Int32).reduce(ReduceKind::Sum, {1}, false)
                                   : node.scalar(DType::Int32, 0).expand({ids.extent(0)});
  return {y, lengths, sum};
}

Results embed_layer_normalization(OnnxNode& node) {
  node.ignore("mask_index_type");  // It says whether the mask's index is wanted, which the outputs also do.
  const auto rows = [&](size_t table, Expr ids) { return node.weight(table).gather(0, ids); };
  return embed_and_normalize(node, rows, node.optional(8), node.weight(5), node.weight(6));
}

/// Inputs 2 to 6 are quantised. Their scales follow the mask in the same order, and then their zero points.
Results quantized_embed_layer_normalization(OnnxNode& node) {
  const auto real = [&](size_t input, Expr values) {
    return Quantized{values, node.weight(input + 6), node.weight(input + 11)}.real();
  };
  const auto rows = [&](size_t table, Expr ids) { return real(table, node.weight(table).gather(0, ids)); };
  return embed_and_normalize(node, rows, {}, real(5, node.weight(5)), real(6, node.weight(6)));
}

Results lp_normalization(OnnxNode& node) {
  const Expr x = node.input(0).widened();
  const int64_t p = node.integer("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2, but is {}", p);
  const Expr norm = x.reduce(p == 1 ? ReduceKind::L1 : ReduceKind::L2, {node.integer("axis", -1)});
  return (x / where(equal(norm, 0), norm.number(1), norm)).cast(node.input(0).dtype());
}

Results mean_variance_normalization(OnnxNode& node) {
  const Expr x = node.input(0).widened();
  const bool is_experimental = node.opset() < 9;
  const Ints listed =
      is_experimental && node.flag("across_channels") ? Ints{0, 1, 2, 3} : node.integers("axes", {0, 2, 3});
  const Expr axes = listed.empty() ? Expr() : node.ints(listed);
  const Expr deviation = x - x.apply(Reduce{ReduceKind::Mean}, {axes});
  if (is_experimental && !node.flag("normalize_variance", true)) return deviation.cast(node.input(0).dtype());
  const Expr spread = (deviation * deviation).apply(Reduce{ReduceKind::Mean}, {axes}).unary(UnaryKind::Sqrt);
  return (deviation / (spread + node.real("epsilon", 1e-9))).cast(node.input(0).dtype());
}

Results lrn(OnnxNode& node) {
  const Expr x = node.input(0).widened();
  const int64_t size = node.positive("size");
  Pool over_channels{.kind = PoolKind::Average, .kernel = {size, 1}, .window = Window::dense(2), .count_padding = true};
  over_channels.window.pads_begin[0] = (size - 1) / 2;
  over_channels.window.pads_end[0] = size / 2;
  const Expr mean_square =
      (x * x).view({x.extent(0), 1, x.extent(1), product(x.shape(2))}).apply(over_channels).view({x.shape()});
  const Expr base = mean_square * node.real("alpha", 1e-4) + node.real("bias", 1);
  return (x * power(base, -node.real("beta", 0.75))).cast(node.input(0).dtype());
}

Results image_scaler(OnnxNode& node) {
  const Expr x = node.input(0) * node.real("scale", 1);
  const std::vector<float> bias = node.reals("bias");
  return bias.empty() ? x : x + x.constant(Tensor::from({std::ssize(bias), 1, 1}, bias)).cast(x.dtype());
}

constexpr SourceOperator operators[] = {
    {"BatchNormalization", 1, batch_normalization},
    {"GroupNormalization", 18, group_normalization},
    {"ImageScaler", 1, image_scaler},
    {"InstanceNormalization", 1, instance_normalization},
    {"LRN", 1, lrn},
    {"LayerNormalization", 1, layer_normalization<true>},
    {"LogSoftmax", 1, softmax<true>},
    {"LpNormalization", 1, lp_normalization},
    {"MeanVarianceNormalization", 1, mean_variance_normalization},
    {"RMSNormalization", 23, layer_normalization<false>},
    {"SimplifiedLayerNormalization", 1, layer_normalization<false>},
    {"Softmax", 1, softmax<false>},
    {"com.microsoft.EmbedLayerNormalization", 1, embed_layer_normalization},
    {"com.microsoft.GroupNorm", 1, fused_group_norm},
    {"com.microsoft.QEmbedLayerNormalization", 1, quantized_embed_layer_normalization},
    {"com.microsoft.SkipLayerNormalization", 1, skip_layer_normalization<true>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, skip_layer_normalization<false>},
};

}  // namespace

Family normalization_operators() { return operators; }

}  // namespace plumb::onnx
