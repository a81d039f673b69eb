#include "runtime/ops/quantized.h"

#include <algorithm>

#include "runtime/ops/compute_types.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/strided.h"
#include "runtime/ops/window_rules.h"

namespace plumb {
namespace {

using At = ProductOperand;

void visit_input(FieldVisitor& visit, QuantScale& input) {
  visit("input_scale", input.scale);
  visit("input_zero_point", input.zero_point);
}

void expect_quantized(const Operands& in, size_t i) {
  require(is_8_bit(in[i].dtype), "input {} must be int8 or uint8, but is {}", i, in[i]);
}

/// The shape that `plain` gives for the first `count` inputs, of which the first `numbers` count as float32.
template <class Plain>
std::optional<Shape> plain_shape(const Plain& plain, const Operands& in, size_t numbers, size_t count) {
  std::array<Type, 3> types;
  std::array<Operands::Operand, 3> operands;
  count = std::min(count, in.size());
  for (size_t i = 0; i < count; ++i) {
    if (!in.has(i)) continue;
    types[i] = {i < numbers ? DType::Float32 : in[i].dtype, in[i].shape};
    operands[i] = {&types[i], i < numbers ? nullptr : in.value(i)};
  }
  return plain.infer(Operands(std::span(operands).first(count)))[0].shape;
}

void expect_per_output(const Operands& in, size_t i, DType dtype, int64_t outputs) {
  expect_dtype(in, i, dtype);
  if (in.has(i) && in[i].shape && element_count(*in[i].shape) != 1) expect_type(in, i, dtype, {outputs});
}

template <class Product, class Plain>
Types product_types(const Product& op, const Plain& plain, const Operands& in, int64_t output_axis) {
  expect_inputs(in, 2, At::Count);
  const bool is_wide = in[At::Input].dtype == DType::Int16;
  op.input.check(is_wide ? DType::Int8 : in[At::Input].dtype);
  require(!is_wide || (op.result.dtype == DType::Float32 && op.input.zero_point == 0 && !in.has(At::InputZeroPoint)),
          "an int16 input has no zero point, and gives float32");
  expect_quantized(in, At::Weights);
  expect_min_rank(in, At::Weights, 2);
  if (op.result.dtype != DType::Int32 && op.result.dtype != DType::Float32) op.result.check();
  const int64_t outputs = in[At::Weights].dim(output_axis);
  expect_type(in, At::Bias, DType::Int32, {outputs});
  expect_per_output(in, At::WeightScale, DType::Float32, outputs);
  expect_per_output(in, At::WeightZeroPoint, in[At::Weights].dtype, outputs);
  expect_dtype(in, At::InputZeroPoint, in[At::Input].dtype);
  expect_single(in, At::InputZeroPoint);
  return one_output(op.result.dtype, plain_shape(plain, in, 2, 2));
}

/// Calls `visit(position, channel)` for each element, where the channel is its index along `axis`.
template <class Visit>
void for_each_channel(const Tensor& tensor, int axis, const Visit& visit) {
  const int64_t inner = contiguous_strides(tensor.shape())[axis];
  const int64_t channels = tensor.dim(axis);
  for (int64_t i = 0; i < tensor.size();) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (const int64_t end = i + inner; i < end; ++i) visit(i, channel);
    }
  }
}

/// The quantised values less their zero point, as int32.
Tensor centered(const Tensor& quantized, int64_t zero_point) {
  ComputeBuffer<int32_t> values(quantized);
  for (int64_t i = 0; i < quantized.size(); ++i) values[i] -= static_cast<int32_t>(zero_point);
  return values.tensor();
}

Tensor centered_weights(const Inputs& in, int output_axis) {
  ComputeBuffer<int32_t> values(in[At::Weights]);
  if (!in.has(At::WeightZeroPoint)) return values.tensor();
  const ComputeValues<int32_t> zero_points(in[At::WeightZeroPoint]);
  const int64_t step = in[At::WeightZeroPoint].size() == 1 ? 0 : 1;
  for_each_channel(values.tensor(), output_axis, [&](int64_t i, int64_t c) { values[i] -= zero_points[c * step]; });
  return values.tensor();
}

template <class Product>
void product(const Product& op, const Op& plain, const Inputs& in, int weight_axis, int result_axis, Tensor& y) {
  const int64_t zero_point = in.has(At::InputZeroPoint) ? to_ints(in[At::InputZeroPoint])[0] : op.input.zero_point;
  const std::array operands = {centered(in[At::Input], zero_point), centered_weights(in, weight_axis),
                               in.has(At::Bias) ? in[At::Bias] : Tensor()};
  Tensor sums = plain.evaluate(operands)[0];
  if (y.dtype() == DType::Int32) return store_result(sums, y);

  std::vector<double> scales = in.has(At::WeightScale) ? to_doubles(in[At::WeightScale]) : std::vector{1.0};
  if (scales.size() == 1) scales.assign(y.dim(result_axis), double{scales[0]});
  const std::span<int32_t> values = sums.values<int32_t>();
  if (y.dtype() == DType::Float32) {
    const std::span<float> reals = y.values<float>();
    return for_each_channel(y, result_axis, [&](int64_t i, int64_t c) {
      reals[i] = static_cast<float>(values[i]) * (static_cast<float>(op.input.scale) * static_cast<float>(scales[c]));
    });
  }
  std::vector<Multiplier> multipliers(scales.size());
  for (size_t c = 0; c < scales.size(); ++c) {
    multipliers[c] = product_multiplier(op.input.scale, scales[c], op.result);
  }
  for_each_channel(y, result_axis, [&](int64_t i, int64_t c) { values[i] = op.result.q(multipliers[c](values[i])); });
  store_result(sums, y);
}

double single(double value) { return round_to(DType::Float32, value); }

int64_t binary_steps(const QuantizedBinary& op, const QuantizedBinary::Multipliers& by, int32_t a, int32_t b) {
  if (op.kind == BinaryKind::Mul) return by.y(a * b);
  const int sign = op.kind == BinaryKind::Sub ? -1 : 1;
  constexpr int32_t up = 1 << QuantizedBinary::headroom_bits;
  if (op.result.rounding == Rounding::FixedPoint) return by.y(by.a(a * up) + sign * by.b(b * up));
  return std::llrint(single(single(a * by.a.real) + sign * single(b * by.b.real)));
}

int quantized_average(const QuantizedAveragePool& op, const Multiplier& multiplier, int64_t sum, int64_t count) {
  if (op.result.rounding != Rounding::FixedPoint) return op.result.q(multiplier(static_cast<int32_t>(sum)));
  sum += count * op.input.zero_point;
  return op.result.q((sum + (sum > 0 ? count : -count) / 2) / count - op.result.quantization.zero_point);
}

}  // namespace

void QuantizedConv::fields(FieldVisitor& visit) {
  conv.fields(visit);
  visit_input(visit, input);
  result.fields(visit);
}

Types QuantizedConv::infer(const Operands& in) const { return product_types(*this, conv, in, 0); }

void QuantizedConv::reference(const Inputs& in, Outputs out) const {
  product(*this, conv, in, 0, channel_axis(out[0].rank(), conv.layout), out[0]);
}

void QuantizedMatMul::fields(FieldVisitor& visit) {
  visit_input(visit, input);
  result.fields(visit);
}

Types QuantizedMatMul::infer(const Operands& in) const { return product_types(*this, MatMul{}, in, -1); }

void QuantizedMatMul::reference(const Inputs& in, Outputs out) const {
  product(*this, MatMul{}, in, in[At::Weights].rank() - 1, out[0].rank() - 1, out[0]);
}

QuantizedBinary::Multipliers QuantizedBinary::multipliers() const {
  const double to = single(result.quantization.scale);
  const auto of = [&](double real) { return Multiplier::of(real, result.rounding); };
  if (kind == BinaryKind::Mul) return {{}, {}, product_multiplier(a.scale, b.scale, result)};
  if (result.rounding != Rounding::FixedPoint) {
    return {of(single(single(a.scale) / to)), of(single(single(b.scale) / to)), {}};
  }
  const double common = 2 * single(std::max(a.scale, b.scale));
  return {of(single(a.scale) / common), of(single(b.scale) / common), of(common / std::ldexp(to, headroom_bits))};
}

void QuantizedBinary::fields(FieldVisitor& visit) {
  visit("kind", kind);
  visit("a_scale", a.scale);
  visit("a_zero_point", a.zero_point);
  visit("b_scale", b.scale);
  visit("b_zero_point", b.zero_point);
  result.fields(visit);
}

Types QuantizedBinary::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  require(kind == BinaryKind::Add || kind == BinaryKind::Sub || kind == BinaryKind::Mul,
          "quantised values can be added, subtracted or multiplied, but there is no '{}'", enum_name(kind));
  a.check(in[0].dtype);
  b.check(in[1].dtype);
  result.check();
  return one_output(result.dtype, broadcast_if_ranked(in[0].shape, in[1].shape));
}

void QuantizedBinary::reference(const Inputs& in, Outputs out) const {
  ComputeBuffer<int32_t> left(centered(broadcast_to(in[0], out[0].shape()), a.zero_point));
  const ComputeValues<int32_t> right(centered(broadcast_to(in[1], out[0].shape()), b.zero_point));
  const Multipliers by = multipliers();
  for (int64_t i = 0; i < out[0].size(); ++i) left[i] = result.q(binary_steps(*this, by, left[i], right[i]));
  store_result(left.tensor(), out[0]);
}

void QuantizedAveragePool::fields(FieldVisitor& visit) {
  pool.fields(visit);
  visit_input(visit, input);
  result.fields(visit);
}

Types QuantizedAveragePool::infer(const Operands& in) const {
  expect_inputs(in, 1, 1);
  require(pool.kind == PoolKind::Average, "the kind of pooling must be 'average'");
  input.check(in[0].dtype);
  result.check();
  return one_output(result.dtype, plain_shape(pool, in, 1, 1));
}

void QuantizedAveragePool::reference(const Inputs& in, Outputs out) const {
  WindowTaps windows(pool.window.resolve(spatial_extents(in[0].shape(), pool.layout), pool.kernel));
  const Ints to_last = layout_permutation(in[0].rank(), pool.layout, Layout::ChannelsLast);
  const Shape shape = permute(out[0].shape(), to_last);
  const int64_t channels = shape.back();
  const ComputeValues<int32_t> x(centered(permuted(in[0], to_last), input.zero_point));
  ComputeBuffer<int32_t> y(shape);
  for (int64_t pixel = 0; pixel < windows.output_pixels(); ++pixel) {
    const std::vector<WindowTaps::Tap>& taps = windows.inside_input(pixel);
    const int64_t count =
        std::max<int64_t>(pool.count_padding ? windows.count_with_padding(pixel) : std::ssize(taps), 1);
    const Multiplier multiplier = mean_multiplier(input.scale, count, result);
    for (int64_t n = 0; n < shape[0]; ++n) {
      for (int64_t c = 0; c < channels; ++c) {
        int64_t sum = 0;
        for (const WindowTaps::Tap& tap : taps) sum += x[(n * windows.input_pixels() + tap.pixel) * channels + c];
        y[(n * windows.output_pixels() + pixel) * channels + c] = quantized_average(*this, multiplier, sum, count);
      }
    }
  }
  store_result(permuted(y.tensor(), inverse_permutation(to_last)), out[0]);
}

void QuantizedMean::fields(FieldVisitor& visit) {
  visit("keep_dims", keep_dims);
  visit_input(visit, input);
  result.fields(visit);
}

Types QuantizedMean::infer(const Operands& in) const {
  expect_inputs(in, 1, 2);
  input.check(in[0].dtype);
  result.check();
  return one_output(result.dtype, plain_shape(Reduce{ReduceKind::Mean, keep_dims}, in, 1, 2));
}

void QuantizedMean::reference(const Inputs& in, Outputs out) const {
  const std::array operands = {centered(in[0], input.zero_point), in.has(1) ? in[1] : Tensor()};
  ComputeBuffer<int32_t> sums(Op(Reduce{ReduceKind::Sum, keep_dims}).evaluate(operands)[0]);
  const Multiplier multiplier =
      mean_multiplier(input.scale, in[0].size() / std::max<int64_t>(out[0].size(), 1), result);
  for (int64_t i = 0; i < out[0].size(); ++i) sums[i] = result.q(multiplier(sums[i]));
  store_result(sums.tensor(), out[0]);
}

Types Lookup::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  expect_quantized(in, 0);
  expect_type(in, 1, in[1].dtype, {256});
  return one_output(in[1].dtype, in[0].shape);
}

void Lookup::reference(const Inputs& in, Outputs out) const {
  const Ints indices = to_ints(centered(in[0], quant_min(in[0].dtype())));
  out[0] = taken_slices(in[1], 0, indices).reshaped(in[0].shape());
}

}  // namespace plumb
