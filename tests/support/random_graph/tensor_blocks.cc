#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/reshape.h"
#include "support/random_graph/maker.h"

namespace plumb::test {
namespace {

using enum BinaryKind;
using enum UnaryKind;

int64_t any_axis(Maker& make, ValueId x) { return make.between(-make.rank(x), make.rank(x) - 1); }

/// A shape that broadcasts into that of `x`.
Shape narrower_shape(Maker& make, ValueId x) {
  Shape shape = make.shape(x);
  for (int64_t& extent : shape) extent = make.one_in(2) ? 1 : extent;
  shape.erase(shape.begin(), shape.begin() + (make.one_in(2) ? 0 : make.between(0, make.rank(x))));
  return shape;
}

ValueId spelled_gelu(Maker& make, ValueId x) {
  ValueId gate = no_value;
  if (make.one_in(2)) {
    gate = make.unary(Erf, make.with_scalar(Div, x, std::numbers::sqrt2));
  } else {
    const ValueId cube = make.with_scalar(Mul, make.with_scalar(Pow, x, 3), 0.044715);
    gate = make.unary(Tanh, make.with_scalar(Mul, make.binary(Add, x, cube), std::sqrt(2 / std::numbers::pi)));
  }
  return make.with_scalar(Mul, make.binary(Mul, x, make.share(make.with_scalar(Add, gate, 1))), 0.5);
}

ValueId spelled_activation(Maker& make, ValueId x) {
  const auto relu6_above = [&] { return make.share(make.unary(Clip, make.with_scalar(Add, x, 3), 0, 6)); };
  switch (make.between(0, 6)) {
    case 0: return make.binary(Mul, x, make.share(make.unary(Sigmoid, x)));
    case 1: return make.binary(Mul, x, make.unary(Sigmoid, make.with_scalar(Mul, x, 1.702)));
    case 2: return make.with_scalar(Div, make.binary(Mul, x, relu6_above()), 6);
    case 3: return make.with_scalar(Mul, relu6_above(), 1.0 / 6);
    case 4: return make.with_scalar(Min, make.with_scalar(Max, x, -0.25), 0.75);
    case 5: return make.binary(PRelu, x, make.constant(narrower_shape(make, x), 0.05, 0.5));
    default: return spelled_gelu(make, x);
  }
}

ValueId smooth_function(Maker& make, ValueId x) {
  if (make.one_in(2)) return make.unary(make.pick({Abs, Neg, Exp, Erf, Sin, Cos, Atan}), x);
  const ValueId positive = make.with_scalar(Add, make.with_scalar(Pow, x, 2), 1);
  if (make.one_in(3)) return make.with_scalar(Pow, positive, make.pick({0.5, -0.5, 0.75}));
  return make.unary(make.pick({Sqrt, Reciprocal, Log}), positive);
}

ValueId transposed(Maker& make, ValueId x) { return make.transpose(x, make.permutation(make.rank(x))); }

ValueId reshaped(Maker& make, ValueId x) {
  Shape shape = make.shape(x);
  const int64_t axis = make.between(0, make.rank(x) - 1);
  if (make.one_in(5)) return make.add(Flatten{axis}, {x});
  if (axis > 0 && (make.rank(x) > 4 || make.one_in(2))) {
    shape[axis - 1] *= shape[axis];
    shape.erase(shape.begin() + axis);
    return make.reshape(x, shape);
  }
  if (make.rank(x) > 4) return x;
  if (make.one_in(3)) return make.add(Unsqueeze{}, {x, make.ints({axis})});
  const int64_t factor = make.divisor(shape[axis]);
  shape[axis] /= factor;
  shape.insert(shape.begin() + axis, factor);
  return make.reshape(x, shape);
}

ValueId gather(Maker& make, ValueId x) {
  const int64_t axis = any_axis(make, x);
  const int64_t extent = make.dim(x, axis);
  const Shape shape = make.rank(x) > 1 && make.one_in(3) ? Shape() : Shape{make.between(1, extent + 1)};
  const auto last = static_cast<double>(extent - 1);
  const DType dtype = make.pick({DType::Int64, DType::Int32});
  const ValueId indices =
      make.one_in(2) ? make.constant(shape, -last - 1, last, dtype) : make.input(shape, dtype, -last - 1, last);
  return make.add(Gather{axis}, {x, indices});
}

ValueId repeated(Maker& make, ValueId x) {
  if (2 * make.size(x) > make.elements() || make.rank(x) > 4) return x;
  Ints counts(make.rank(x), 1);
  if (make.one_in(2)) {
    counts.insert(counts.begin(), 2);
    return make.add(Expand{}, {x, make.ints(counts)});
  }
  counts[make.between(0, make.rank(x) - 1)] = 2;
  return make.add(Tile{}, {x, make.ints(counts)});
}

ValueId select(Maker& make, ValueId x) {
  const ValueId condition = make.input(narrower_shape(make, x), DType::Bool, 0, 1);
  const ValueId other = make.one_in(2) ? make.scalar(-0.5) : make.unary(Tanh, x);
  return make.add(Where{}, make.one_in(2) ? ValueIds{condition, x, other} : ValueIds{condition, other, x});
}

/// Adds to `x` what comes of some integer arithmetic.
ValueId integer_arithmetic(Maker& make, ValueId x) {
  const DType dtype = make.pick({DType::Int64, DType::Int32, DType::Int8, DType::UInt8});
  ValueId numbers = make.input(narrower_shape(make, x), dtype, 0, 100);
  for (int64_t left = make.between(1, 3); left > 0; --left) {
    const BinaryKind kind = make.pick({Add, Sub, Mul, Div, Mod, Min, Max, And, Xor});
    numbers = make.binary(kind, numbers, make.constant(narrower_shape(make, x), 1, 9, dtype));
  }
  if (make.one_in(2)) make.add_output(numbers);
  return make.binary(Add, x, make.conditioned(make.add(Cast{DType::Float32}, {numbers})));
}

ValueId mean_removed(Maker& make, ValueId x) {
  const Reduce reduce{make.pick({ReduceKind::Mean, ReduceKind::Max}), true};
  return make.binary(Sub, x, make.add(reduce, {x, make.ints({any_axis(make, x)})}));
}

ValueId start_tensor(Maker& make) {
  Shape shape(make.between(1, 5));
  int64_t room = make.elements();
  for (const int64_t axis : make.permutation(static_cast<int>(shape.size()))) {
    shape[axis] = make.awkward(shape.size() > 2 ? std::min<int64_t>(room, 33) : room);
    room /= shape[axis];
  }
  const ValueId x = make.input(shape);
  if (make.one_in(3)) add_discrete_outputs(make, x);
  return x;
}

ValueId tensor_block(Maker& make, ValueId x) {
  return make.pick<Block>({activation, broadcast_arithmetic, broadcast_arithmetic, smooth_function, softmax, slice, pad,
                           split_and_join, transposed, transposed, reshaped, reshaped, gather, repeated, select,
                           integer_arithmetic, mean_removed})(make, x);
}

}  // namespace

ValueId activation(Maker& make, ValueId x) {
  if (make.one_in(3)) return spelled_activation(make, x);
  const Unary unary = make.pick<Unary>({{Relu},
                                        {Relu},
                                        {Relu},
                                        {Clip, 0, 6},
                                        {Clip, -0.5, 0.75},
                                        {LeakyRelu, 0.1},
                                        {Elu, 1, 1},
                                        {Elu, 1.67326, 1.0507},
                                        {Sigmoid},
                                        {Tanh},
                                        {HardSigmoid, 0.2, 0.5},
                                        {HardSwish, 1.0 / 6, 0.5},
                                        {Silu},
                                        {Gelu},
                                        {GeluTanh},
                                        {Softplus}});
  return make.share(make.add(unary, {x}));
}

ValueId broadcast_arithmetic(Maker& make, ValueId x) {
  for (int64_t left = make.between(1, 3); left > 0; --left) {
    const BinaryKind kind = make.pick({Add, Add, Sub, Mul, Mul, Div, Min, Max});
    const Shape shape = narrower_shape(make, x);
    const double low = kind == Mul || kind == Div ? 0.5 : -1;
    const ValueId other = make.one_in(3) ? make.input(shape, DType::Float32, low, 1.5) : make.constant(shape, low, 1.5);
    x = make.share(kind != Div && make.one_in(3) ? make.binary(kind, other, x) : make.binary(kind, x, other));
  }
  return x;
}

ValueId softmax(Maker& make, ValueId x) { return make.add(Softmax{any_axis(make, x), make.one_in(4)}, {x}); }

ValueId slice(Maker& make, ValueId x) {
  const int64_t axis = any_axis(make, x);
  const int64_t extent = make.dim(x, axis);
  const int64_t first = make.between(0, extent / 3);
  const int64_t last = extent - 1 - make.between(0, extent / 3);
  const auto step = make.pick<int64_t>({1, 1, 1, 2, -1});
  const int64_t end = step < 0 ? first - extent - 1 : last + 1 == extent ? INT64_MAX : last + 1;
  return make.add(Slice{},
                  {x, make.ints({step < 0 ? last : first}), make.ints({end}), make.ints({axis}), make.ints({step})});
}

ValueId pad(Maker& make, ValueId x) {
  if (make.size(x) > make.elements()) return x;
  const PadMode mode =
      make.pick({PadMode::Constant, PadMode::Constant, PadMode::Reflect, PadMode::Edge, PadMode::Wrap});
  const int rank = make.rank(x);
  Ints pads(2 * static_cast<size_t>(rank));
  for (int count = 0; count < 3; ++count) {
    const int64_t place = make.between(0, 2 * rank - 1);
    pads[place] = make.between(0, std::min<int64_t>(2, make.dim(x, place % rank) - 1));
  }
  return make.add(Pad{mode}, {x, make.ints(pads), make.one_in(2) ? make.scalar(0.25) : no_value});
}

ValueId split_and_join(Maker& make, ValueId x) {
  const int64_t axis = make.rank(x) > 2 && make.one_in(2) ? 1 : any_axis(make, x);
  const int64_t extent = make.dim(x, axis);
  if (extent < 2) return make.add(Concat{axis}, {x, activation(make, x)});
  const int64_t first = make.between(1, extent - 1);
  const ValueIds parts = make.add_node(Split{axis, 2}, {x, make.ints({first, extent - first})});
  return make.add(Concat{axis}, {activation(make, parts[1]), make.share(parts[0])});
}

ValueId reduction(Maker& make, ValueId x) {
  using Kind = ReduceKind;
  Ints axes = make.permutation(make.rank(x));
  axes.resize(make.between(1, make.rank(x)));
  const Reduce reduce{make.pick({Kind::Mean, Kind::Mean, Kind::Sum, Kind::Max, Kind::Min, Kind::L1, Kind::L2,
                                 Kind::SumSquare, Kind::LogSumExp}),
                      make.one_in(2)};
  // A long sum of both signs may cancel.
  if (reduce.kind == Kind::Sum) x = make.unary(Sigmoid, x);
  return make.add(reduce, {x, std::ssize(axes) == make.rank(x) && make.one_in(2) ? no_value : make.ints(axes)});
}

void add_discrete_outputs(Maker& make, ValueId x) {
  const int64_t axis = any_axis(make, x);
  switch (make.between(0, 3)) {
    case 0: return make.add_output(make.add(ArgReduce{axis, make.one_in(2), make.one_in(2)}, {x}));
    case 1: return make.add_output(make.binary(Greater, x, make.constant(narrower_shape(make, x), -1, 1)));
    case 2: return make.add_output(make.add(Cast{DType::Int32}, {make.with_scalar(Mul, x, 16)}));
    default: break;
  }
  const Shape shape = make.one_in(2) ? Shape() : Shape{make.dim(x, axis)};
  const ValueId scale = make.constant(shape, 0.01, 0.02);
  const ValueId zero = make.constant(shape, 100, 150, DType::UInt8);
  const ValueId quantized = make.add(Quantize{DType::UInt8, axis}, {x, scale, zero});
  make.add_output(make.add(Dequantize{axis}, {quantized, scale, zero}));
}

Family tensor_family() { return {start_tensor, tensor_block, reduction}; }

}  // namespace plumb::test
