#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/exactness.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/window_rules.h"
#include "tools/verify/bounds/rules.h"

// A sum may be off by the tolerance times the sum of its terms' magnitudes. The operator itself adds those up.
namespace plumb::bounds {
namespace {

/// About 170 roundings. A sum that does not cancel has the type's own tolerance besides.
constexpr float tolerance = 1e-5F;
/// Whole numbers up to this are exact in float32.
constexpr double largest_whole = 0x1p24;

/// share * |value| + error.
Tensor share_of(const Bounded& input, float share) {
  Tensor result = input.error.clone();
  const std::span<const float> values = input.value.values<float>();
  const std::span<float> shares = result.values<float>();
  for (size_t i = 0; i < shares.size(); ++i) shares[i] += share * std::abs(values[i]);
  return result;
}

/// The largest power of two up to 1 of which all finite elements are exact multiples. 0 unless they are short
/// fractions.
double grain_of(const Bounded& input) {
  if (!is_all_zero(input.rounded)) return 0;
  double grain = 1;
  for (const double value : input.value.values<float>()) {
    if (!std::isfinite(value)) continue;
    if (!is_short_fraction(value)) return 0;
    while (value / grain != std::floor(value / grain)) grain /= 2;
  }
  return grain;
}

/// Combines the `axis` of a tensor down to `groups` entries.
Tensor merge_channels(const Tensor& tensor, int axis, int64_t groups, ReduceKind kind) {
  Shape shape = tensor.shape();
  shape[axis] /= groups;
  shape.insert(shape.begin() + axis, groups);
  const std::vector inputs{tensor.reshaped(shape), Tensor::from<int64_t>({1}, {axis + 1})};
  return Op(Reduce{kind, false}).evaluate(inputs).front();
}

/// How many terms a mean divides by at most, and 1 for a sum. Nothing for any other operator.
std::optional<double> divisor_of(const Op& op, const Tensor& input, const Tensor& result) {
  if (op.as<Conv>() != nullptr || op.as<ConvTranspose>() != nullptr || op.as<MatMul>() != nullptr) return 1;
  if (const auto* pool = op.as<Pool>(); pool != nullptr && pool->kind == PoolKind::Average)
    return element_count(pool->kernel);
  const auto* reduce = op.as<Reduce>();
  if (reduce != nullptr && reduce->kind == ReduceKind::Mean) return input.size() / result.size();
  if (reduce != nullptr && reduce->kind == ReduceKind::Sum) return 1;
  return std::nullopt;
}

}  // namespace

void bound_sums(const Op& op, std::span<const Bounded> inputs, Bounded& result) {
  const std::optional<double> divisor = divisor_of(op, inputs[0].value, result.value);
  if (!divisor || inputs[0].value.size() == 0) return;
  const bool has_weights = op.as<Pool>() == nullptr && op.as<Reduce>() == nullptr;
  std::vector<Tensor> terms{share_of(inputs[0], tolerance)};
  double grain = grain_of(inputs[0]);
  if (inputs.size() > 1 && inputs[1].value) {
    if (!is_all_zero(inputs[1].error)) return;
    terms.push_back(has_weights ? share_of(inputs[1], 1) : inputs[1].value);
    if (has_weights) grain *= grain_of(inputs[1]);
  }
  if (inputs.size() > 2 && inputs[2].value) {
    terms.push_back(share_of(inputs[2], tolerance));
    grain = std::min(grain, grain_of(inputs[2]));
  }
  if (const auto* conv = op.as<Conv>()) {
    // Each tap's largest weight stands for all its channels. That is quick, and leaves room for Winograd's algorithm,
    // which mixes the channels of a window.
    terms[0] = merge_channels(terms[0], channel_axis(terms[0].rank(), conv->layout), conv->groups, ReduceKind::Sum);
    terms[1] = merge_channels(terms[1], 1, 1, ReduceKind::Max);
  }
  result.error = op.evaluate(terms).front().clone();
  result.rounded = Tensor::uninitialized(DType::Float32, result.value.shape());
  const std::span<const float> values = result.value.values<float>();
  const std::span<const float> errors = result.error.values<float>();
  const std::span<float> rounded = result.rounded.values<float>();
  for (size_t i = 0; i < values.size(); ++i) {
    const bool sum_is_exact = errors[i] / tolerance * *divisor < largest_whole / 2 * grain;
    rounded[i] = sum_is_exact && (*divisor == 1 || is_short_fraction(values[i])) ? 0 : 1;
  }
}

}  // namespace plumb::bounds
