#include "support/integer_case.h"

#include <array>

#include "runtime/ops/quantize.h"

namespace plumb::test {

void add_integer_convolution(IntegerCase& test) {
  Ints kernel(test.among({1, 2, 2, 2, 3}));
  for (int64_t& taps : kernel) taps = test.among({1, 1, 2, 3});
  Shape spatial;
  const Conv conv{test.any_window(kernel, spatial), test.among({1, 1, 2, 5}), test.any_layout()};
  test.convolve(conv, spatial, kernel, test.among({1, 3, 3, 4, 8, 17}), conv.groups * test.among({1, 7, 8, 16, 21}));
}

void add_integer_pointwise_convolution(IntegerCase& test) {
  const Conv conv{Window::dense(2), test.among({1, 1, 3}), test.any_layout()};
  test.convolve(conv, {test.pick(1, 25), test.pick(1, 25)}, {1, 1}, test.pick(1, 40), conv.groups * test.pick(1, 40));
}

void add_integer_depthwise_convolution(IntegerCase& test) {
  Ints kernel(test.among({1, 2, 2}), 3);
  for (int64_t& taps : kernel) taps = test.one_in(2) ? 3 : test.pick(1, 5);
  Shape spatial;
  const Conv conv{test.any_window(kernel, spatial), test.pick(5, 70), test.any_layout()};
  test.convolve(conv, spatial, kernel, 1, conv.groups);
}

void add_integer_matrix_product(IntegerCase& test) {
  const int64_t depth = test.pick(1, 70);
  const int64_t columns = test.pick(1, 70);
  Shape a = {test.among({1, 2, 3, 7, 50, 260}), depth};
  Shape b = {depth, columns};
  if (test.one_in(3)) a.insert(a.begin(), {2, test.among({1, 3})});
  if (test.one_in(4)) b.insert(b.begin(), 3);
  const DType dtype = test.any_type();
  const QuantizedMatMul op{test.any_scale(dtype), test.product_result(depth)};
  test.graph.add_output(test.builder.add(op, test.operands(test.any_input(dtype, a), b, columns, test.one_in(3))));
}

void add_integer_arithmetic(IntegerCase& test) {
  const Shape shape = {test.pick(1, 3), test.pick(1, 9), test.among({1, 5, 16, 32, 75})};
  const auto operand = [&](DType dtype) {
    Shape own = shape;
    for (int64_t& extent : own) extent = test.one_in(5) ? 1 : extent;
    if (!test.one_in(5)) return test.any_input(dtype, own);
    return test.builder.transpose(test.any_input(dtype, {own[0], own[2], own[1]}), {0, 2, 1});
  };
  const std::array types = {test.any_type(), test.any_type()};
  const auto kind = static_cast<BinaryKind>(test.pick(0, 2));
  const QuantizedBinary op{kind, test.any_scale(types[0]), test.any_scale(types[1]),
                           test.any_result(kind == BinaryKind::Mul ? 16 : 2)};
  test.graph.add_output(test.builder.add(op, {operand(types[0]), operand(types[1])}));
}

void add_integer_pooling(IntegerCase& test) {
  Pool pool{.kind = static_cast<PoolKind>(test.pick(0, 1)), .kernel = Ints(test.pick(1, 2), test.pick(1, 4))};
  Shape spatial;
  pool.window = test.any_window(pool.kernel, spatial);
  pool.window.ceil_mode = test.one_in(2);
  pool.count_padding = test.one_in(2);
  pool.layout = test.any_layout();
  const DType dtype = test.any_type();
  const ValueId x = test.image(dtype, spatial, test.among({1, 3, 16, 24, 45}), pool.layout);
  const QuantizedAveragePool average{pool, test.any_scale(dtype), test.any_result()};
  test.graph.add_output(pool.kind == PoolKind::Max ? test.builder.add(pool, {x}) : test.builder.add(average, {x}));
}

void add_integer_mean(IntegerCase& test) {
  const DType dtype = test.any_type();
  const ValueId x = test.any_input(dtype, {test.pick(1, 3), test.pick(1, 7), test.pick(1, 7), test.pick(1, 50)});
  Ints axes = {0, 1, 2, -1};
  std::erase_if(axes, [&](int64_t) { return test.one_in(2); });
  const QuantizedMean op{test.one_in(2), test.any_scale(dtype), test.any_result()};
  test.graph.add_output(test.builder.add(op, {x, test.one_in(8) ? no_value : test.builder.ints(axes)}));
}

void add_integer_conversions(IntegerCase& test) {
  Builder& builder = test.builder;
  const Shape shape = {test.pick(1, 40), test.pick(1, 70)};
  const auto parameters = [&](ValueId x, DType dtype) {
    const Tensor scale = Tensor::scalar(static_cast<float>(test.any_scale(dtype).scale));
    return ValueIds{x, test.one_in(6) ? test.input(scale) : builder.constant(scale),
                    builder.constant(test.quantized(dtype, {}))};
  };
  const DType from = test.any_type();
  const DType to = test.any_type();
  const ValueId x = test.any_input(from, shape);
  test.graph.add_output(builder.add(Lookup{}, {x, builder.constant(test.quantized(to, {256}))}));
  test.graph.add_output(builder.add(Dequantize{}, parameters(x, from)));

  Tensor reals = random_tensor(test.rng, shape, DType::Float32, -40, 40);
  for (const float awkward : {NAN, INFINITY, -INFINITY, 1e30F, -1e30F, 0.125F, 0.375F, -0.625F}) {
    reals.values<float>()[test.pick(0, reals.size() - 1)] = awkward;
  }
  test.graph.add_output(builder.add(Quantize{to}, parameters(test.input(reals), to)));
}

}  // namespace plumb::test
