#pragma once

#include <cmath>

#include "runtime/ops/builder.h"
#include "runtime/ops/quantized.h"
#include "support/tensors.h"

namespace plumb::test {

/// Builds a graph of integer operators from a seed.
class IntegerCase {
 public:
  explicit IntegerCase(uint64_t seed) : rng(seed) {}

  int64_t pick(int64_t low, int64_t high) { return random_int(rng, low, high); }
  int64_t among(const Ints& choices) { return choices[pick(0, std::ssize(choices) - 1)]; }
  bool one_in(int64_t chances) { return pick(1, chances) == 1; }
  DType any_type() { return one_in(2) ? DType::Int8 : DType::UInt8; }
  Tensor quantized(DType dtype, const Shape& shape) {
    return random_tensor(rng, shape, dtype, quant_min(dtype), quant_min(dtype) + 255);
  }
  QuantScale any_scale(DType dtype) {
    // Powers of two make ties.
    return {one_in(3) ? 0.25 : static_cast<double>(pick(100, 900)) / 2000, quant_min(dtype) + pick(0, 255)};
  }
  QuantizedResult any_result(double scale = 1) {
    const DType dtype = any_type();
    QuantizedResult result{dtype, any_scale(dtype), static_cast<Rounding>(pick(0, 2))};
    result.quantization.scale *= scale;
    if (one_in(3)) result.low = quant_min(dtype) + pick(0, 100);
    if (one_in(3)) result.high = quant_min(dtype) + pick(150, 255);
    return result;
  }

  ValueId input(const Tensor& tensor) {
    inputs.push_back(tensor);
    return graph.add_input(Type::of(tensor));
  }
  /// Now and then a slice of a wider tensor.
  ValueId any_input(DType dtype, Shape shape) {
    if (shape.empty() || !one_in(4)) return input(quantized(dtype, shape));
    const int64_t step = pick(1, 2);
    const int64_t end = 1 + step * shape.back();
    shape.back() = end + 2;
    return builder.slice(input(quantized(dtype, shape)), -1, 1, end, step);
  }

  /// Weights of any range or with exact pairs, a bias, scales and zero points, for a product's inputs.
  ValueIds operands(ValueId x, const Shape& shape, int64_t outputs, bool computed_weights = false) {
    const bool is_small = one_in(2);
    const DType dtype = is_small ? DType::Int8 : any_type();
    const Tensor weights = is_small ? random_tensor(rng, shape, dtype, -64, 64) : quantized(dtype, shape);
    const auto any_count = [&] { return one_in(3) ? Shape{} : Shape{outputs}; };
    return {x,
            computed_weights ? input(weights) : builder.constant(weights),
            one_in(4) ? no_value : builder.constant(random_tensor(rng, {outputs}, DType::Int32, -9000, 9000)),
            one_in(6) ? no_value : builder.constant(random_tensor(rng, any_count(), DType::Float32, 0.5, 1.5)),
            is_small || one_in(2) ? no_value : builder.constant(quantized(dtype, any_count())),
            one_in(5) ? input(quantized(graph.type(x).dtype, {})) : no_value};
  }
  QuantizedResult product_result(int64_t depth) {
    if (one_in(6)) return {one_in(2) ? DType::Int32 : DType::Float32};
    return any_result(one_in(10) ? 0.5 : 64 * std::ceil(std::sqrt(depth)));
  }

  Window any_window(const Ints& kernel, Shape& spatial) {
    Window window;
    for (const int64_t taps : kernel) {
      window.strides.push_back(among({1, 1, 2, 3}));
      window.dilations.push_back(among({1, 1, 1, 2}));
      window.pads_begin.push_back(pick(0, taps));
      window.pads_end.push_back(pick(0, taps - 1));
      spatial.push_back((taps - 1) * window.dilations.back() +
                        pick(1, kernel.size() == 1 ? 90 : 18 / std::ssize(kernel)));
    }
    return window;
  }
  ValueId image(DType dtype, Shape spatial, int64_t channels, Layout layout) {
    spatial.insert(layout == Layout::ChannelsLast ? spatial.end() : spatial.begin(), channels);
    spatial.insert(spatial.begin(), among({1, 1, 2}));
    return any_input(dtype, spatial);
  }
  Layout any_layout() { return one_in(4) ? Layout::ChannelsFirst : Layout::ChannelsLast; }

  void convolve(const Conv& conv, const Shape& spatial, Shape kernel, int64_t group_inputs, int64_t outputs) {
    const DType dtype = any_type();
    const ValueId x = image(dtype, spatial, group_inputs * conv.groups, conv.layout);
    const QuantizedConv op{conv, any_scale(dtype), product_result(group_inputs * element_count(kernel))};
    kernel.insert(kernel.begin(), {outputs, group_inputs});
    graph.add_output(builder.add(op, operands(x, kernel, outputs)));
  }

  Rng rng;
  Graph graph;
  Builder builder{graph};
  std::vector<Tensor> inputs;
};

// Each adds random operators of one kind, with inputs of their own, and makes outputs of their results.
void add_integer_convolution(IntegerCase& test);
void add_integer_pointwise_convolution(IntegerCase& test);
void add_integer_depthwise_convolution(IntegerCase& test);
void add_integer_matrix_product(IntegerCase& test);
void add_integer_arithmetic(IntegerCase& test);
void add_integer_pooling(IntegerCase& test);
void add_integer_mean(IntegerCase& test);
void add_integer_conversions(IntegerCase& test);

}  // namespace plumb::test
