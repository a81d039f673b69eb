#include <bit>

#include "compiler/importers/onnx/operator_table.h"
#include "compiler/importers/onnx/scope.h"
#include "runtime/ops/generate.h"

namespace plumb::onnx {
namespace {

Results constant(OnnxNode& node) {
  if (node.has_attribute("value")) return node.tensor("value");
  if (node.has_attribute("sparse_value")) return node.tensor("sparse_value");
  if (node.has_attribute("value_float")) return node.scalar(DType::Float32, node.real("value_float", 0));
  if (node.has_attribute("value_int")) return node.ints({node.integer("value_int")}).as_scalar();
  if (node.has_attribute("value_ints")) return node.ints(node.integers("value_ints"));
  if (node.has_attribute("value_floats")) {
    const std::vector<float> values = node.reals("value_floats");
    return Expr(node.builder(), node.builder().constant(Tensor::from({std::ssize(values)}, values)));
  }
  require(node.has_attribute("value_string") || node.has_attribute("value_strings"), "it has no value");
  fail(ErrorCode::Unsupported, "string tensors are not supported");
}

Results constant_of_shape(OnnxNode& node) {
  const Expr fill = node.has_attribute("value") ? as_tensor(node.tensor("value")) : node.scalar(DType::Float32, 0);
  return fill.as_scalar().expand({node.shape_input(0)});
}

Results range(OnnxNode& node) {
  node.ignore("stash_type");  // Each element is computed from its index, in a compute type.
  const Expr start = node.shape_input(0).as_scalar();
  return start.apply(Range{}, {node.shape_input(1).as_scalar(), node.shape_input(2).as_scalar()});
}

Results eye_like(OnnxNode& node) {
  const Expr x = node.input(0);
  const Expr rows = x.extent(0).iota().unsqueeze({1});
  return equal(x.extent(1).iota() - rows, node.integer("k", 0)).cast(node.dtype("dtype", x.dtype()));
}

/// The seed is a float in the oldest operators.
int64_t float_seed(OnnxNode& node) {
  if (!node.has_attribute("seed")) return node.scope().model().next_seed();
  return std::bit_cast<int64_t>(node.real("seed", 0));
}

Expr uniform_noise(Expr shape, int64_t seed) { return shape.apply(Random{.seed = seed}); }

template <Distribution distribution, bool like_input>
Results random(OnnxNode& node) {
  require(like_input || node.has_attribute("shape"), "attribute 'shape' is missing");
  const Expr shape = like_input ? node.input(0).shape() : node.ints(node.integers("shape"));
  Random op{distribution, node.dtype("dtype", like_input ? node.input(0).dtype() : DType::Float32)};
  const bool uniform = distribution == Distribution::Uniform;
  op.offset = node.real(uniform ? "low" : "mean", 0);
  op.scale = uniform ? node.real("high", 1) - op.offset : node.real("scale", 1);
  op.seed = float_seed(node);
  return shape.apply(op);
}

Results bernoulli(OnnxNode& node) {
  const Expr chance = node.input(0);
  const Expr noise = uniform_noise(chance.shape(), float_seed(node));
  return (noise < chance.cast(DType::Float32)).cast(node.dtype("dtype", chance.dtype()));
}

/// The largest logit after adding Gumbel noise is a draw from the logits' softmax.
Results multinomial(OnnxNode& node) {
  const Expr logits = node.input(0).cast(DType::Float32);
  const Expr shape = join(node.builder(), {logits.extent(0), node.positive("sample_size", 1), logits.extent(1)});
  const Expr noise = uniform_noise(shape, float_seed(node));
  const Expr perturbed =
      logits.unsqueeze({1}) - noise.unary(UnaryKind::Log).unary(UnaryKind::Neg).unary(UnaryKind::Log);
  return perturbed.apply(ArgReduce{.axis = 2, .keep_dims = false}).cast(node.dtype("dtype", DType::Int32));
}

Results dropout(OnnxNode& node) {
  const Expr x = node.input(0);
  node.ignore("ratio");  // It is an attribute only in the versions that do not train here.
  if (node.opset() < 7 && !node.flag("is_test", true))
    fail(ErrorCode::Unsupported, "it was exported for training (is_test is 0); export the model for inference");
  const int64_t seed = node.has_attribute("seed") ? std::bit_cast<int64_t>(static_cast<double>(node.integer("seed")))
                                                  : node.scope().model().next_seed();
  const Expr ratio = node.has(1) ? node.input(1).cast(DType::Float32) : node.scalar(DType::Float32, 0.5);
  const Expr training = node.optional(2);
  if (!training || training.known_scalar() == 0) {
    const DType mask_type = node.opset() < 10 ? x.dtype() : DType::Bool;
    return {x, node.wants(1) ? node.scalar(mask_type, 1).expand({x.shape()}) : Expr()};
  }
  const Expr dropped = ratio.as_scalar() * training.as_scalar().cast(DType::Float32);
  const Expr mask = uniform_noise(x.shape(), seed) >= dropped;
  return {x * mask.cast(x.dtype()) / (1 - dropped).cast(x.dtype()), mask};
}

constexpr SourceOperator operators[] = {
    {"Bernoulli", 15, bernoulli},
    {"Constant", 1, constant},
    {"ConstantOfShape", 9, constant_of_shape},
    {"Dropout", 1, dropout},
    {"EyeLike", 9, eye_like},
    {"Multinomial", 7, multinomial},
    {"RandomNormal", 1, random<Distribution::Normal, false>},
    {"RandomNormalLike", 1, random<Distribution::Normal, true>},
    {"RandomUniform", 1, random<Distribution::Uniform, false>},
    {"RandomUniformLike", 1, random<Distribution::Uniform, true>},
    {"Range", 11, range},
};

}  // namespace

Family generator_operators() { return operators; }

}  // namespace plumb::onnx
