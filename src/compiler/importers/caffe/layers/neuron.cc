#include <cmath>

#include "compiler/importers/caffe/layer.h"

namespace plumb::caffe {
namespace {

template <UnaryKind kind>
Exprs unary(const CaffeLayer& layer) {
  return {layer.input().unary(kind)};
}

Exprs relu(const CaffeLayer& layer) {
  const float slope = layer.options.real("negative_slope", 0);
  return {slope == 0 ? layer.input().unary(UnaryKind::Relu) : layer.input().unary(UnaryKind::LeakyRelu, slope)};
}

Exprs relu6(const CaffeLayer& layer) { return {layer.input().unary(UnaryKind::Clip, 0, 6)}; }

Exprs clip(const CaffeLayer& layer) {
  return {
      layer.input().unary(UnaryKind::Clip, layer.options.real("min", -INFINITY), layer.options.real("max", INFINITY))};
}

Exprs elu(const CaffeLayer& layer) { return {layer.input().unary(UnaryKind::Elu, layer.options.real("alpha", 1), 1)}; }

Exprs prelu(const CaffeLayer& layer) {
  const Expr x = layer.input();
  const int64_t count = layer.options.flag("channel_shared") ? 1 : x.dim(1);
  return {x.binary(BinaryKind::PRelu, aligned(layer.blob(0, {count}), x, 1))};
}

Exprs swish(const CaffeLayer& layer) {
  const Expr x = layer.input();
  const float beta = layer.options.real("beta", 1);
  return {beta == 1 ? x.unary(UnaryKind::Silu) : x * (x * beta).unary(UnaryKind::Sigmoid)};
}

Exprs threshold(const CaffeLayer& layer) {
  return {(layer.input() > layer.options.real("threshold", 0)).cast(DType::Float32)};
}

Exprs dropout(const CaffeLayer& layer) {
  const float ratio = layer.options.real("dropout_ratio", 0.5F);
  // Faster R-CNN's fork can scale at inference instead of in training.
  return {scaled(layer.input(), layer.options.flag("scale_train", true) ? 1 : 1 - ratio)};
}

Expr scaled_and_shifted(const CaffeLayer& layer) {
  const Expr x = scaled(layer.input(), layer.options.real("scale", 1));
  const float shift = layer.options.real("shift", 0);
  return shift == 0 ? x : x + shift;
}

/// A base of -1 stands for e.
double log_of_base(const CaffeLayer& layer) {
  const float base = layer.options.real("base", -1);
  require(base == -1 || base > 0, "the base must be positive or -1, but is {}", base);
  return base == -1 ? 1 : std::log(base);
}

Exprs power_layer(const CaffeLayer& layer) {
  const float exponent = layer.options.real("power", 1);
  const Expr x = scaled_and_shifted(layer);
  return {exponent == 1 ? x : power(x, exponent)};
}

Exprs exp(const CaffeLayer& layer) {
  return {scaled(scaled_and_shifted(layer), log_of_base(layer)).unary(UnaryKind::Exp)};
}

Exprs log(const CaffeLayer& layer) {
  return {scaled(scaled_and_shifted(layer).unary(UnaryKind::Log), 1 / log_of_base(layer))};
}

Exprs eltwise(const CaffeLayer& layer) {
  const Exprs& terms = layer.inputs(2);
  const std::string_view operation = layer.options.choice("operation", {"PROD", "SUM", "MAX"}, "SUM");
  std::vector<float> factors = layer.options.reals("coeff");
  layer.options.ignore({"stable_prod_grad"});
  require(factors.empty() || (operation == "SUM" && factors.size() == terms.size()),
          "'coeff' needs the operation SUM, and one value for each bottom");
  factors.resize(terms.size(), 1);
  const BinaryKind kind = operation == "SUM" ? BinaryKind::Add : operation == "MAX" ? BinaryKind::Max : BinaryKind::Mul;
  Expr result = scaled(terms[0], factors[0]);
  for (size_t i = 1; i < terms.size(); ++i) {
    require(terms[i].rank() == result.rank(), "its bottoms {} and {} differ in rank", result.type(), terms[i].type());
    result = factors[i] == -1 ? result - terms[i] : result.binary(kind, scaled(terms[i], factors[i]));
  }
  return {result};
}

/// SENet's a * x + y, with one `a` for each channel.
Exprs axpy(const CaffeLayer& layer) {
  const Exprs& in = layer.inputs(3, 3);
  return {in[1] * aligned(in[0], in[1], 0) + in[2]};
}

Exprs inner_product(const CaffeLayer& layer) {
  const int axis = layer.axis(1);
  const Expr x = layer.input();
  const int64_t columns = layer.options.positive("num_output");
  const int64_t depth = element_count(extents_of(x, axis));
  Shape rows(axis, 0);
  rows.push_back(depth);
  const Expr weights = layer.options.flag("transpose") ? layer.blob(0, {depth, columns})
                                                       : layer.blob(0, {columns, depth}).transpose({1, 0});
  const Expr bias = layer.options.flag("bias_term", true) ? layer.blob(1, {columns}) : Expr();
  return {matmul(axis == x.rank() - 1 ? x : x.reshape(rows), weights, bias)};
}

Exprs embed(const CaffeLayer& layer) {
  const int64_t width = layer.options.positive("num_output");
  const Expr table = layer.blob(0, {layer.options.positive("input_dim"), width});
  const Expr rows = table.gather(0, layer.input().cast(DType::Int64));
  return {layer.options.flag("bias_term", true) ? rows + layer.blob(1, {width}) : rows};
}

Exprs reduction(const CaffeLayer& layer) {
  const std::string_view operation = layer.options.choice("operation", {"SUM", "ASUM", "SUMSQ", "MEAN"}, "SUM", 1);
  const ReduceKind kind = operation == "SUM"     ? ReduceKind::Sum
                          : operation == "ASUM"  ? ReduceKind::L1
                          : operation == "SUMSQ" ? ReduceKind::SumSquare
                                                 : ReduceKind::Mean;
  const Expr x = layer.input();
  return {scaled(x.apply(Reduce{kind, false}, {x.axes_from(layer.axis(0))}), layer.options.real("coeff", 1))};
}

constexpr SourceLayer layers[] = {
    {"AbsVal", "", unary<UnaryKind::Abs>},
    {"Axpy", "", axpy},
    {"BNLL", "", unary<UnaryKind::Softplus>},
    {"Clip", "clip_param", clip},
    {"Dropout", "dropout_param", dropout},
    {"ELU", "elu_param", elu},
    {"Eltwise", "eltwise_param", eltwise},
    {"Embed", "embed_param", embed},
    {"Exp", "exp_param", exp},
    {"InnerProduct", "inner_product_param", inner_product},
    {"Log", "log_param", log},
    {"PReLU", "prelu_param", prelu},
    {"Power", "power_param", power_layer},
    {"ReLU", "relu_param", relu},
    {"ReLU6", "relu6_param", relu6},
    {"Reduction", "reduction_param", reduction},
    {"Sigmoid", "sigmoid_param", unary<UnaryKind::Sigmoid>},
    {"Swish", "swish_param", swish},
    {"TanH", "tanh_param", unary<UnaryKind::Tanh>},
    {"Threshold", "threshold_param", threshold},
};

}  // namespace

Family neuron_layers() { return layers; }

}  // namespace plumb::caffe
