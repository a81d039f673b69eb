#include "runtime/ops/normalize.h"

#include <numeric>

#include "runtime/ops/arithmetic.h"
#include "runtime/ops/compute_types.h"
#include "runtime/ops/shape_rules.h"
#include "runtime/ops/strided.h"

namespace plumb {
namespace {

void standardize(std::span<double> line, bool center, double epsilon) {
  const auto count = static_cast<double>(line.size());
  const double mean = center ? std::accumulate(line.begin(), line.end(), 0.0) / count : 0;
  double squares = 0;
  for (const double value : line) squares += (value - mean) * (value - mean);
  const double deviation = std::sqrt(squares / count + epsilon);
  for (double& value : line) value = (value - mean) / deviation;
}

}  // namespace

void Softmax::fields(FieldVisitor& visit) {
  visit("axis", axis);
  visit("log", log);
}

Types Softmax::infer(const Operands& in) const {
  expect_inputs(in, 1, 1);
  expect_float(in, 0);
  if (in[0].shape) normalize_axis(axis, in[0].rank());
  return one_output(in[0].dtype, in[0].shape);
}

void Softmax::reference(const Inputs& in, Outputs out) const {
  const AxisLines lines(in[0].shape(), {axis});
  ComputeBuffer<double> values(lines.gather(in[0]));
  for (int64_t i = 0; i < lines.count(); ++i) softmax_in_place(&values[i * lines.length()], lines.length(), log);
  lines.scatter(values.tensor(), out[0]);
}

void Norm::fields(FieldVisitor& visit) {
  visit("axes", axes);
  visit("epsilon", epsilon);
  visit("center", center);
}

Types Norm::infer(const Operands& in) const {
  expect_inputs(in, 1, 3);
  expect_float(in, 0);
  const Type& x = in[0];
  require(!axes.empty(), "a norm needs at least one axis");
  if (x.shape) distinct_axis_set(axes, x.rank());
  for (size_t i = 1; i < 3; ++i) {
    expect_dtype(in, i, x.dtype);
    expect_broadcasts_to(in, i, x.shape);
  }
  return one_output(x.dtype, x.shape);
}

void Norm::reference(const Inputs& in, Outputs out) const {
  const Tensor& x = in[0];
  const AxisLines lines(x.shape(), axes);
  ComputeBuffer<double> values(lines.gather(x));
  for (int64_t i = 0; i < lines.count(); ++i) {
    standardize(std::span(&values[i * lines.length()], lines.length()), center, epsilon);
  }
  for (size_t i = 1; i < 3; ++i) {
    if (!in.has(i)) continue;
    const ComputeValues<double> other(lines.gather(broadcast_to(in[i], x.shape())));
    for (int64_t j = 0; j < x.size(); ++j) values[j] = i == 1 ? values[j] * other[j] : values[j] + other[j];
  }
  lines.scatter(values.tensor(), out[0]);
}

}  // namespace plumb
