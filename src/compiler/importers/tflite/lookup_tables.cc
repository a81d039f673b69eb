#include "compiler/importers/tflite/lookup_tables.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/core/convert.h"
#include "runtime/ops/quantized.h"

namespace plumb::tflite {
namespace {

constexpr int64_t int16_values = 1 << 16;

/// Each quantised value of the type, in the order of its table. For int16 that makes a value its own index, as a
/// negative index counts from the end.
Tensor values_in_table_order(DType dtype) {
  if (is_8_bit(dtype)) return all_byte_values(dtype);
  Ints quantized(int16_values);
  std::iota(quantized.begin(), quantized.end(), 0);
  return convert(Tensor::from({int16_values}, quantized), dtype);
}

/// NaN gives the lowest.
template <class Real>
int64_t within(Real x, int64_t low, int64_t high) {
  return static_cast<int64_t>(std::fmin(std::fmax(x, static_cast<Real>(low)), static_cast<Real>(high)));
}

/// The logistic function at steps of 1/24, in 16 bits. Each sample takes half of the error of a line to the next.
Ints logistic_samples() {
  const auto at = [](int i) { return int16_values / (1 + std::exp(-i / 24.0)); };
  Ints samples(256, int16_values - 1);
  for (int i = 0; i < 255; ++i) samples[i] = std::llround(at(i) + (at(i) - (at(i - 1) + at(i + 1)) / 2) / 8);
  return samples;
}

/// The input in units of 1 / (3 * 4096). A power of two up to `most_shift` above 1 / 4096 counts as exact.
Expr in_table_units(Expr steps, float scale, int most_shift) {
  const int exact_shift = power_of_two(scale).value_or(INT16_MIN) + 12;
  if (exact_shift >= 0 && exact_shift <= most_shift) return steps * (3 << exact_shift);
  double multiplier = scale * 4096.0 * 3;
  int shift = 0;
  for (; multiplier <= INT16_MAX / 2.0 && shift <= 30; ++shift) multiplier *= 2;
  return (steps * within(multiplier, 0, INT32_MAX) + ((int64_t{1} << shift) >> 1)) >> shift;
}

/// The logistic function of |x|, where samples lie 2^bits apart, with as many more fractional bits.
Expr logistic_of_magnitude(Expr x, int bits, int64_t past_the_end) {
  const Expr samples = x.ints(logistic_samples());
  const Expr magnitude = x.unary(UnaryKind::Abs);
  const Expr index = minimum(magnitude >> bits, 254);
  const Expr below = samples.gather(0, index);
  const Expr line = (below << bits) + (magnitude & ((1 << bits) - 1)) * (samples.gather(0, index + 1) - below);
  return where((magnitude >> bits) > 254, x.number(static_cast<double>(past_the_end)), line);
}

}  // namespace

Expr tabulated(const TfliteNode& node, const StepFunction& function, Activation activation) {
  const Expr x = node.input(0);
  if (!is_8_bit(x.dtype())) node.scope().model.spend(int16_values / 512);
  // In a graph of its own, which takes the intermediate tables with it.
  Graph scratch;
  Builder builder(scratch);
  const Expr quantized(builder, builder.constant(values_in_table_order(x.dtype())));
  const Expr results = result_values(node, function(steps_of(quantized, node.tensor(0))), activation);
  const Expr table = x.constant(scratch.constant(results.id())->tensor());
  return is_8_bit(x.dtype()) ? x.apply(Lookup{}, {table}) : table.gather(0, x.cast(DType::Int32));
}

Expr sampled(const TfliteNode& node, const RealFunction& function) {
  const float from = scale_of(node.tensor(0));
  const float to = scale_of(node.result());
  return tabulated(node, [&](Expr steps) {
    if (!is_8_bit(node.input(0).dtype())) return interpolated(steps, int16_samples(function, from, 0, to));
    Ints results = steps.known_ints().value();
    for (int64_t& step : results)
      step = within(std::round(function(from * static_cast<float>(step)) * (1 / to)), -int16_values, int16_values);
    return steps.ints(results);
  });
}

template <class Real>
Ints int16_samples(const std::function<Real(Real)>& function, Real from, int64_t zero_point, Real to) {
  constexpr int intervals = 512;
  const Real first = from * static_cast<Real>(INT16_MIN - zero_point);
  const Real last = from * static_cast<Real>(INT16_MAX - zero_point);
  const Real step = (last - first) / intervals;
  const Real to_quantized = int16_values / (to * INT16_MAX - to * INT16_MIN);
  Ints samples;
  for (int i = 0; i < intervals; ++i) {
    const Real x = first + static_cast<Real>(i) * step;
    const Real sample = std::round(function(x) * to_quantized);
    const Real next = function(first + static_cast<Real>(i + 1) * step) * to_quantized;
    // A sample takes half of the error that the line to the next one has in its middle.
    const Real error = std::round((next + sample) / 2) - std::round(function(x + step / 2) * to_quantized);
    samples.push_back(within(sample - std::round(error / 2), INT16_MIN, INT16_MAX));
  }
  samples.push_back(within(std::round(function(last) * to_quantized), INT16_MIN, INT16_MAX));
  return samples;
}

template Ints int16_samples(const std::function<double(double)>&, double, int64_t, double);

Expr interpolated(Expr quantized, const Ints& samples) {
  Ints slopes(samples.size() - 1);
  for (size_t i = 0; i < slopes.size(); ++i) slopes[i] = static_cast<int16_t>(samples[i + 1] - samples[i]);
  const Expr index = (quantized >> 7) + 256;
  return quantized.ints(samples).gather(0, index) +
         ((quantized.ints(slopes).gather(0, index) * (quantized & 127) + 64) >> 7);
}

Expr logistic_steps(Expr steps, float scale) {
  const Expr x = in_table_units(steps, scale, 0);
  const Expr y = logistic_of_magnitude(x, 9, INT16_MAX << 10);
  return (where(x >= 0, y, (1 << 25) - 1 - y) + (1 << 9)) >> 10;
}

Expr tanh_steps(Expr steps, float scale) {
  const Expr x = in_table_units(steps, scale, 1);
  const Expr y = logistic_of_magnitude(x, 8, UINT16_MAX << 8) - (1 << 23);
  return (where(x >= 0, y, -1 - y) + (1 << 7)) >> 8;
}

std::optional<int> power_of_two(float scale) {
  const float exponent = std::log2(scale);
  return std::abs(exponent - std::round(exponent)) < 1e-3F ? std::optional<int>(std::lround(exponent)) : std::nullopt;
}

}  // namespace plumb::tflite
