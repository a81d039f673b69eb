#include "runtime/ops/quantize.h"

#include <algorithm>

#include "runtime/ops/compute_types.h"
#include "runtime/ops/shape_rules.h"
#include "runtime/ops/strided.h"

namespace plumb {
namespace {

bool is_quantized(DType dtype) { return is_integer(dtype) && size_of(dtype) <= 4; }

bool may_be_single(const Type& type) {
  return !type.shape ||
         std::all_of(type.shape->begin(), type.shape->end(), [](int64_t extent) { return extents_fit(extent, 1); });
}

void expect_parameters(const Operands& in, DType quantized, int64_t axis, int64_t block_size) {
  require(is_quantized(quantized), "quantised values must be integers of up to 32 bits, not {}", quantized);
  require(block_size >= 0, "the block size must not be negative, but is {}", block_size);
  expect_float(in, 1);
  expect_dtype(in, 2, quantized);
  const Type& x = in[0];
  const Type& scale = in[1];
  // Exporters mix scalars with vectors of one element.
  if (in.has(2) && scale.shape && !(may_be_single(scale) && may_be_single(in[2]))) {
    expect_type(in, 2, quantized, *scale.shape);
  }
  if (!x.shape || may_be_single(scale)) return;
  const int64_t extent = x.dim(axis);
  if (block_size == 0) return expect_type(in, 1, scale.dtype, {extent});
  Shape blocks = *x.shape;
  if (extent > 0) blocks[normalize_axis(axis, x.rank())] = (extent - 1) / block_size + 1;
  expect_type(in, 1, scale.dtype, blocks);
}

/// Sets each element of `y` to function(x, scale, zero point).
template <class Function>
void map_with_parameters(const Inputs& in, int64_t axis, int64_t block_size, Tensor& y, const Function& function) {
  const Tensor& x = in[0];
  Tensor scale = in[1];
  Tensor zero_point = in.has(2) ? in[2] : Tensor::zeros(DType::Int8, scale.shape());
  Ints view(x.rank());
  if (scale.size() > 1 && block_size == 0) {
    view[normalize_axis(axis, x.rank())] = 1;
  } else if (scale.size() > 1) {
    Ints blocks(x.dim(axis));
    for (int64_t i = 0; i < std::ssize(blocks); ++i) blocks[i] = i / block_size;
    scale = taken_slices(scale, normalize_axis(axis, x.rank()), blocks);
    zero_point = taken_slices(zero_point, normalize_axis(axis, x.rank()), blocks);
    view = contiguous_strides(x.shape());
  }
  const ComputeValues<double> scales(scale);
  const ComputeValues<double> zero_points(zero_point);
  for_each_run(x.shape(), {view}, [&](const StridedRun& run) {
    std::array<double, StridedRun::longest> values;
    load_elements(x, run.position, run.count, values.data());
    for (int64_t i = 0, at = run.offset[0]; i < run.count; ++i, at += run.step[0]) {
      values[i] = function(values[i], scales[at], zero_points[at]);
    }
    store_elements(values.data(), run.position, run.count, y);
  });
}

}  // namespace

void Quantize::fields(FieldVisitor& visit) {
  visit("to", to);
  visit("axis", axis);
  visit("block_size", block_size);
}

Types Quantize::infer(const Operands& in) const {
  expect_inputs(in, 2, 3);
  expect_number(in, 0);
  expect_parameters(in, to, axis, block_size);
  return one_output(to, in[0].shape);
}

void Quantize::reference(const Inputs& in, Outputs out) const {
  const DType division_type = is_float(in[0].dtype()) ? in[0].dtype() : in[1].dtype();
  const auto lowest = lowest_value<double>(to);
  const auto highest = highest_value<double>(to);
  map_with_parameters(in, axis, block_size, out[0], [&](double x, double scale, double zero_point) {
    const double q = std::nearbyint(round_to(division_type, x / scale)) + zero_point;
    // NaN takes the lowest value, as in ONNX Runtime.
    return q > lowest ? std::min(q, highest) : lowest;
  });
}

void Dequantize::fields(FieldVisitor& visit) {
  visit("axis", axis);
  visit("block_size", block_size);
}

Types Dequantize::infer(const Operands& in) const {
  expect_inputs(in, 2, 3);
  expect_parameters(in, in[0].dtype, axis, block_size);
  return one_output(in[1].dtype, in[0].shape);
}

void Dequantize::reference(const Inputs& in, Outputs out) const {
  map_with_parameters(in, axis, block_size, out[0],
                      [](double x, double scale, double zero_point) { return (x - zero_point) * scale; });
}

}  // namespace plumb
