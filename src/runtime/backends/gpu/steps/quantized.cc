#include "runtime/backends/gpu/steps/quantized.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "runtime/backends/gpu/steps/steps.h"
#include "runtime/backends/gpu/steps/walk.h"
#include "runtime/core/convert.h"
#include "runtime/ops/quantize.h"
#include "runtime/ops/window_rules.h"

namespace plumb::gpu {
namespace {

static_assert(FIXED_POINT == static_cast<int>(Rounding::FixedPoint) &&
              HALF_AWAY == static_cast<int>(Rounding::HalfAway));

View less(Lowering& plan, const View& quantized, const View& zero_point) {
  const Ints order = quantized.memory_order();
  View result = plan.temporary(DType::Int32, permute(quantized.shape, order)).permuted(inverse_permutation(order));
  emit_elementwise(plan, OP_SUB, quantized, zero_point, result);
  return result;
}

/// The scale and the zero point of Quantize or Dequantize, shaped to broadcast along `axis`.
void emit_conversion(Lowering& plan, const Node& node, int operation, int64_t axis, int lowest = 0, int highest = 0) {
  const View y = elementwise_result(plan, node, operation == OP_QUANTIZE ? "quantize" : "dequantize");
  const auto along_axis = [&](ValueId value) {
    if (value == no_value) return plan.filled(DType::Int32, 0, {});
    const View given = plan.fitted(plan.view(value), Fit::Dense);
    Shape shape(y.rank(), 1);
    if (given.size() > 1) shape[normalize_axis(axis, y.rank())] = given.size();
    return *given.reshaped(shape);
  };
  emit_walk(plan, {.code = &integer_code, .operation = operation},
            {plan.view(node.inputs[0]), along_axis(node.input(1)), along_axis(node.input(2)), y}, lowest, highest);
}

/// The 256 values of a type, in the order of their bytes.
Tensor values_by_byte(DType dtype, const Shape& shape) {
  Tensor quantized = Tensor::uninitialized(dtype, shape);
  for (int i = 0; i < 256; ++i) quantized.bytes()[i] = static_cast<std::byte>(i);
  return quantized;
}

/// The reference kernel fills a table of all pairs of quantised values.
void lower_byte_pair(Lowering& plan, const Node& node, const QuantizedBinary& op) {
  const std::array all = {values_by_byte(plan.dtype(node.inputs[0]), {256, 1}),
                          values_by_byte(plan.dtype(node.inputs[1]), {256})};
  const Tensor results = node.op.evaluate(all)[0];
  Tensor words = Tensor::uninitialized(DType::UInt32, {results.size() / 4});
  std::memcpy(words.bytes(), results.bytes(), results.byte_size());
  const View table = View::dense(plan.hold(words).start, DType::UInt32, {});
  emit_walk(plan, {.code = &integer_code, .operation = OP_BYTE_PAIR},
            {plan.view(node.inputs[0]), plan.view(node.inputs[1]), table, elementwise_result(plan, node, "byte_pairs")},
            8, op.result.dtype == DType::Int8 ? 1 : 0);
}

void lower_lookup(Lowering& plan, const Node& node) {
  const View table = plan.view(node.inputs[1]);
  const View indices = centered(plan, plan.view(node.inputs[0]), quant_min(plan.dtype(node.inputs[0])));
  emit_gather(plan, View::dense(table.start, table.dtype, {}), 256, table.strides[0], indices, {},
              elementwise_result(plan, node, "lookup"));
}

void lower_quantize(Lowering& plan, const Node& node, const Quantize& op) {
  const int count = 1 << (8 * size_of(op.to));
  const int lowest = is_unsigned(op.to) ? 0 : -count / 2;
  emit_conversion(plan, node, OP_QUANTIZE, op.axis, lowest, lowest + count - 1);
}

Refusal quantize_refusal(const Offer& offer) {
  const Quantize& op = *offer.node.op.as<Quantize>();
  return unless(op.block_size == 0 && offer.input(0).dtype == DType::Float32 && size_of(op.to) <= 2,
                "the GPU kernel quantises only float32 to 8 or 16 bits, without blocks");
}

void lower_dequantize(Lowering& plan, const Node& node, const Dequantize& op) {
  emit_conversion(plan, node, OP_DEQUANTIZE, op.axis);
}

Refusal dequantize_refusal(const Offer& offer) {
  return unless(offer.node.op.as<Dequantize>()->block_size == 0, "the GPU kernel takes no blocks of scales");
}

}  // namespace

void Factors::add(const Multiplier& multiplier, int64_t addend) {
  rounding_ = multiplier.rounding;
  int64_t mantissa = multiplier.mantissa;
  int exponent = multiplier.exponent;
  if (rounding_ == Rounding::HalfEven) {
    mantissa = std::bit_cast<uint32_t>(static_cast<float>(multiplier.real));
  } else if (rounding_ == Rounding::HalfAway) {
    // Past 1024, any sum but 0 leaves the range of the quantised values.
    mantissa = std::llround(std::ldexp(std::frexp(std::min(multiplier.real, 1024.0), &exponent), 62));
  }
  words_.insert(words_.end(), {narrow(mantissa), narrow(mantissa >> 32), exponent, narrow(addend)});
}

void Factors::rescale(Lowering& plan, const Shape& shape, const QuantizedResult& result, const View& sums,
                      const View& y) const {
  View table = View::dense(plan.hold(tensor()).start, DType::Int32, shape);
  for (int64_t& stride : table.strides) stride *= 4;
  const View zero_point = plan.filled(DType::Int32, static_cast<double>(result.quantization.zero_point), {});
  emit_walk(plan, {.code = &integer_code, .operation = OP_RESCALE + static_cast<int>(rounding_)},
            {sums, table, zero_point, y}, result.lowest(), result.highest());
}

View centered(Lowering& plan, const View& quantized, int64_t zero_point) {
  return zero_point == 0 && quantized.dtype == DType::Int32
             ? quantized
             : less(plan, quantized, plan.filled(DType::Int32, static_cast<double>(zero_point), {}));
}

View centered_input(Lowering& plan, const Node& node, const QuantScale& input) {
  const View quantized = plan.view(node.inputs[ProductOperand::Input]);
  const ValueId zero_point = node.input(ProductOperand::InputZeroPoint);
  if (zero_point == no_value) return centered(plan, quantized, input.zero_point);
  return less(plan, quantized, *plan.view(zero_point).reshaped({}));
}

View place_for_sums(Lowering& plan, const View& y) {
  return y.dtype == DType::Int32 ? y : plan.temporary(DType::Int32, y.shape);
}

void finish_product(Lowering& plan, const Node& node, const QuantScale& input, const QuantizedResult& result,
                    const View& sums, const View& y) {
  if (result.dtype == DType::Int32) return;
  const ValueId given = node.input(ProductOperand::WeightScale);
  const std::vector<double> scales =
      given == no_value ? std::vector{1.0} : to_doubles(plan.graph().constant(given)->tensor());
  const Shape shape = {std::ssize(scales)};
  if (result.dtype == DType::Float32) {
    std::vector<float> products(scales.begin(), scales.end());
    for (float& product : products) product *= static_cast<float>(input.scale);
    return emit_walk(plan, {.code = &integer_code, .operation = OP_DEQUANTIZE},
                     {sums, plan.hold(Tensor::from(shape, products)), plan.filled(DType::Int32, 0, {}), y}, 0, 0);
  }
  Factors factors;
  for (const double scale : scales) factors.add(product_multiplier(input.scale, scale, result));
  factors.rescale(plan, shape, result, sums, y);
}

void finish_average(Lowering& plan, const QuantizedAveragePool& op, const std::vector<WindowAxis>& axes,
                    const View& sums, const View& y) {
  WindowTaps windows(axes);
  QuantizedResult result = op.result;
  const bool averages_quantized = result.rounding == Rounding::FixedPoint;
  if (averages_quantized) result.quantization.zero_point = 0;
  Factors factors;
  for (int64_t pixel = 0; pixel < windows.output_pixels(); ++pixel) {
    const int64_t count = std::max<int64_t>(
        1, op.pool.count_padding ? windows.count_with_padding(pixel) : std::ssize(windows.inside_input(pixel)));
    if (averages_quantized) {
      // A little more than the reciprocal, so that no tie falls short.
      factors.add({Rounding::HalfAway, (1 + 0x1p-40) / static_cast<double>(count)}, count * op.input.zero_point);
    } else {
      factors.add(mean_multiplier(op.input.scale, count, result));
    }
  }
  factors.rescale(plan, {y.shape[1], y.shape[2], 1}, result, sums, y);
}

void finish_mean(Lowering& plan, const QuantizedMean& op, int64_t count, const View& sums, const View& y) {
  Factors factors;
  factors.add(mean_multiplier(op.input.scale, count, op.result));
  factors.rescale(plan, {}, op.result, sums, y);
}

Rows quantized_rows() {
  static constexpr Row rows[] = {
      row<Quantize, lower_quantize>(quantize_refusal),
      row<Dequantize, lower_dequantize>(dequantize_refusal),
      row<QuantizedBinary, lower_byte_pair>(),
      {Lookup::name, lower_lookup},
  };
  return rows;
}

}  // namespace plumb::gpu
