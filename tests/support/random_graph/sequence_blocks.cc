#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/reshape.h"
#include "support/random_graph/maker.h"

// A sequence is [batch, tokens, features].
namespace plumb::test {
namespace {

using enum BinaryKind;

int64_t affordable_features(Maker& make, ValueId x) {
  return make.awkward(std::min(make.work() / make.size(x), make.elements() * make.dim(x, -1) / make.size(x)));
}

ValueId projection(Maker& make, ValueId x) { return dense(make, x, affordable_features(make, x)); }

ValueId feed_forward(Maker& make, ValueId x) {
  const ValueId hidden = projection(make, x);
  ValueId gated = activation(make, hidden);
  if (make.one_in(4)) gated = make.binary(Mul, gated, dense(make, x, make.dim(hidden, -1)));
  return make.binary(Add, dense(make, gated, make.dim(x, -1)), x);
}

ValueId normalization(Maker& make, ValueId x) {
  const Shape features{make.dim(x, -1)};
  // A row of few features, or of saturated ones, may have next to no variance.
  const double epsilon = make.pick({0.02, 0.1});
  const bool center = !make.one_in(3);
  const ValueId scale = make.constant(features, 0.5, 1.5);
  const ValueId bias = center ? make.constant(features, -0.5, 0.5) : no_value;
  if (make.one_in(2)) return make.add(Norm{{2}, epsilon, center}, {x, make.one_in(4) ? no_value : scale, bias});

  const auto mean = [&](ValueId of) { return make.add(Reduce{ReduceKind::Mean, true}, {of, make.ints({-1})}); };
  if (center) x = make.share(make.binary(Sub, x, mean(x)));
  const ValueId variance = make.with_scalar(Add, mean(make.with_scalar(Pow, x, 2)), epsilon);
  const ValueId y = make.binary(Mul, make.binary(Div, x, make.unary(UnaryKind::Sqrt, variance)), scale);
  return center ? make.binary(Add, y, bias) : y;
}

/// [batch, tokens, heads * depth] as [batch, tokens, heads, depth], to a target that may be computed from the shape.
ValueId split_heads(Maker& make, ValueId x, int64_t heads) {
  const int64_t depth = make.dim(x, 2) / heads;
  if (make.one_in(2)) return make.reshape(x, {make.dim(x, 0), make.dim(x, 1), heads, depth});
  const ValueId target = make.add(Concat{0}, {make.add(ShapeOf{0, 2}, {x}), make.ints({heads, depth})});
  return make.add(Reshape{}, {x, target});
}

/// None, a padding mask, a causal mask or a bias for each head. The first key always stays.
ValueId attention_mask(Maker& make, const Shape& scores) {
  const int64_t queries = scores[2];
  const int64_t keys = scores[3];
  switch (make.between(0, 3)) {
    case 0: return no_value;
    case 1: return make.constant({scores[1], queries, keys}, -1, 1);
    case 2: {
      std::vector<float> causal(queries * keys);
      for (int64_t i = 0; i < queries * keys; ++i) causal[i] = i % keys > i / keys ? -INFINITY : 0;
      return make.constant(Tensor::from<float>({queries, keys}, causal));
    }
    default: break;
  }
  const ValueId lengths = make.input({scores[0], 1, 1, 1}, DType::Int64, 1, static_cast<double>(keys));
  const ValueId padded = make.binary(GreaterEqual, make.ints(identity_permutation(static_cast<int>(keys))), lengths);
  const double penalty = make.pick({-1e4, -3.4e38});
  return make.with_scalar(Mul, make.add(Cast{DType::Float32}, {padded}), penalty);
}

ValueId attention(Maker& make, ValueId x) {
  const int64_t batch = make.dim(x, 0);
  const int64_t tokens = make.dim(x, 1);
  const int64_t width = affordable_features(make, x);
  const int64_t heads = make.divisor(std::gcd(width, 12));
  const int64_t depth = width / heads;
  const ValueId memory = make.one_in(4) ? make.input({batch, make.between(1, 2 * tokens), make.dim(x, 2)}) : x;
  const int64_t key_heads = make.one_in(5) ? 1 : heads;

  const ValueId q = make.transpose(split_heads(make, dense(make, x, width), heads), {0, 2, 1, 3});
  const ValueId k = split_heads(make, dense(make, memory, key_heads * depth), key_heads);
  const ValueId v = make.transpose(split_heads(make, dense(make, memory, key_heads * depth), key_heads), {0, 2, 1, 3});
  const ValueId mask = attention_mask(make, {batch, heads, tokens, make.dim(memory, 1)});
  const double root = std::sqrt(depth);
  ValueId mixed = no_value;
  if (make.one_in(3)) {
    mixed = make.add(Attention{1 / root}, {q, make.transpose(k, {0, 2, 1, 3}), v, mask});
  } else {
    const bool scale_first = make.one_in(2);
    ValueId scores =
        make.add(MatMul{}, {scale_first ? make.with_scalar(Mul, q, 1 / root) : q, make.transpose(k, {0, 2, 3, 1})});
    if (!scale_first) scores = make.share(make.with_scalar(Div, scores, root));
    if (mask != no_value) scores = make.binary(Add, scores, mask);
    mixed = make.add(MatMul{}, {make.share(make.add(Softmax{}, {scores})), v});
  }
  const ValueId joined = make.reshape(make.transpose(mixed, {0, 2, 1, 3}), {batch, tokens, width});
  return make.binary(Add, dense(make, joined, make.dim(x, 2)), x);
}

/// A product whose right operand is batched, broadcast or computed, or whose left one is constant.
ValueId batched_product(Maker& make, ValueId x) {
  const int64_t tokens = make.dim(x, 1);
  const int64_t features = make.dim(x, 2);
  if (make.one_in(3)) return make.add(MatMul{}, {make.weights({make.between(1, tokens), tokens}, tokens), x});
  Shape shape{features, affordable_features(make, x)};
  if (!make.one_in(3)) shape.insert(shape.begin(), make.one_in(2) ? 1 : make.dim(x, 0));
  if (make.one_in(3)) return make.add(MatMul{}, {x, make.weights(shape, features)});
  const double bound = std::sqrt(3.0 / static_cast<double>(features));
  return make.add(MatMul{}, {x, make.input(shape, DType::Float32, -bound, bound)});
}

ValueId recurrent_direction(Maker& make, ValueId steps, Recurrent op, int64_t units) {
  const int64_t width = op.gates() * units;
  const int64_t batch = make.dim(steps, 1);
  const int64_t features = make.dim(steps, 2);
  const auto sometimes = [&](const Shape& shape) {
    return make.one_in(2) ? make.constant(shape, -0.5, 0.5) : no_value;
  };
  op.linear_before_reset = op.cell == CellKind::Gru && make.one_in(2);
  // Small recurrent weights make errors fade from step to step.
  const ValueIds inputs{
      steps,
      make.weights({features, width}, features),
      make.weights({units, width}, 4 * units),
      sometimes({width}),
      sometimes({width}),
      make.one_in(4) ? make.input({batch}, DType::Int32, 1, static_cast<double>(make.dim(steps, 0))) : no_value,
      make.one_in(2) ? make.input({batch, units}) : no_value,
      op.cell == CellKind::Lstm ? sometimes({batch, units}) : no_value};
  const ValueIds outputs = make.add_node(op, inputs);
  for (const ValueId output : outputs) make.share(output);
  return outputs[0];
}

ValueId recurrent(Maker& make, ValueId x) {
  const ValueId steps = make.transpose(x, {1, 0, 2});
  const int64_t units = std::min<int64_t>(affordable_features(make, x), 33);
  Recurrent op{make.pick({CellKind::Lstm, CellKind::Lstm, CellKind::Gru, CellKind::Gru, CellKind::Rnn})};
  ValueId y = recurrent_direction(make, steps, op, units);
  if (make.one_in(3)) {
    op.reverse = true;
    y = make.add(Concat{2}, {y, recurrent_direction(make, steps, op, units)});
  }
  return make.transpose(y, {1, 0, 2});
}

ValueId start_sequence(Maker& make) {
  const int64_t batch = make.pick({1, 1, 2, 3});
  const int64_t features = make.awkward(make.elements() / 16);
  const int64_t longest =
      std::min<int64_t>(make.elements() / (batch * features), std::lround(std::sqrt(make.elements())));
  const int64_t tokens = make.one_in(8) ? 1 : make.between(1, std::max<int64_t>(longest, 1));
  if (!make.one_in(3)) return make.input({batch, tokens, features});
  const ValueId words =
      make.add(Gather{}, {make.constant({19, features}, -1, 1), make.input({batch, tokens}, DType::Int64, 0, 18)});
  return make.binary(Add, words, make.constant({tokens, features}, -0.5, 0.5));
}

ValueId sequence_block(Maker& make, ValueId x) {
  return make.pick<Block>({projection, feed_forward, feed_forward, normalization, normalization, attention, attention,
                           attention, batched_product, recurrent, recurrent, broadcast_arithmetic, softmax, slice,
                           split_and_join})(make, x);
}

ValueId end_sequence(Maker& make, ValueId x) {
  if (make.one_in(2)) return reduction(make, x);
  const ValueId first_token = make.add(Gather{1}, {x, make.constant(Tensor::scalar<int64_t>(0))});
  return activation(make, projection(make, first_token));
}

}  // namespace

ValueId dense(Maker& make, ValueId x, int64_t outputs) {
  const ValueId weights = make.weights({make.dim(x, -1), outputs}, make.dim(x, -1));
  const ValueId bias = make.one_in(4) ? no_value : make.constant({outputs}, -0.5, 0.5);
  if (bias == no_value || make.one_in(2)) return make.share(make.add(MatMul{}, {x, weights, bias}));
  return make.binary(Add, make.share(make.add(MatMul{}, {x, weights})), bias);
}

Family sequence_family() { return {start_sequence, sequence_block, end_sequence}; }

}  // namespace plumb::test
