#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/reduce.h"
#include "tools/verify/bounds/rules.h"
#include "tools/verify/compare.h"

namespace plumb {
namespace {

using namespace bounds;

/// Kernels may flush results below the first to zero, and may overflow on the way to those above the second.
constexpr float smallest_judged = 1e-30F;
constexpr float largest_judged = 1e36F;

/// Whether each result is one of the elements of the float inputs, so that their bounds can take the same way.
bool picks_elements(const Op& op) {
  if (const auto* pool = op.as<Pool>()) return pool->kind == PoolKind::Max && !pool->with_indices;
  if (const auto* reduce = op.as<Reduce>()) return reduce->kind == ReduceKind::Max;
  return op.moves_only();
}

void bound_picks(const Op& op, std::span<const Bounded> inputs, std::span<Bounded> results) {
  const bool is_where = op.as<Where>() != nullptr;
  std::vector<Tensor> errors;
  std::vector<Tensor> rounded;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Bounded& input = inputs[i];
    const bool is_data = input.value && !op.is_shape_operand(i) && input.value.dtype() == DType::Float32;
    if (input.value && !is_data && !is_where && !is_all_zero(input.error)) return;
    errors.push_back(is_data ? input.error : input.value);
    rounded.push_back(is_data ? input.rounded : input.value);
  }
  const auto pick = [&](const std::vector<Tensor>& from, float if_in_doubt) {
    std::vector<Tensor> picked = op.evaluate(from);
    if (!is_where) return picked;
    return op.evaluate(std::vector{convert(inputs[0].error, DType::Bool), Tensor::scalar(if_in_doubt), picked[0]});
  };
  errors = pick(errors, unbounded);
  rounded = pick(rounded, 1);
  for (size_t i = 0; i < results.size(); ++i) results[i] = {results[i].value, errors[i].clone(), rounded[i].clone()};
}

/// Leaves to other checks the elements that are not ordinary numbers.
void give_up_at_extremes(Bounded& result) {
  const Tensor floats = convert(result.value, DType::Float32);
  const std::span<const float> values = floats.values<float>();
  const std::span<float> errors = result.error.values<float>();
  const std::span<float> rounded = result.rounded.values<float>();
  for (size_t i = 0; i < values.size(); ++i) {
    const float magnitude = std::abs(values[i]);
    if (!(magnitude < largest_judged && errors[i] < largest_judged)) errors[i] = unbounded;
    if (magnitude < smallest_judged && (magnitude > 0 || errors[i] > 0)) errors[i] += smallest_judged;
    if (errors[i] == unbounded || (magnitude > 0 && magnitude < smallest_judged)) rounded[i] = 1;
  }
}

bool is_followed(DType dtype) { return dtype == DType::Float32 || !is_float(dtype); }

}  // namespace

Bounded Bounded::given(Tensor value) {
  if (!value || !is_followed(value.dtype())) return {std::move(value)};
  const Tensor zeros = Tensor::zeros(DType::Float32, value.shape());
  return {std::move(value), zeros, zeros};
}

Tensor Bounded::limits(bool must_be_exact) const {
  if (!error || value.dtype() != DType::Float32) return error;
  Tensor result = error.clone();
  const auto tolerance = static_cast<float>(tolerance_of(DType::Float32));
  const std::span<const float> values = value.values<float>();
  const std::span<const float> is_rounded = rounded.values<float>();
  const std::span<float> most = result.values<float>();
  for (size_t i = 0; i < most.size(); ++i) {
    if (!std::isfinite(values[i])) most[i] = unbounded;
    if (most[i] == unbounded) continue;
    most[i] = must_be_exact && is_rounded[i] == 0 ? 0 : most[i] + tolerance * std::abs(values[i]) + smallest_judged;
  }
  return result;
}

std::vector<Bounded> bound_node(const Op& op, std::span<const Bounded> inputs, std::vector<Tensor> outputs) {
  std::vector<Bounded> results;
  results.reserve(outputs.size());
  for (Tensor& output : outputs) results.push_back({std::move(output)});
  const auto is_unknown = [](const Bounded& input) { return input.value && !input.error; };
  if (results.empty() || results[0].value.size() == 0 || !is_followed(results[0].value.dtype()) ||
      std::any_of(inputs.begin(), inputs.end(), is_unknown)) {
    return results;
  }
  if (results[0].value.dtype() != DType::Float32) {
    bound_elementwise(op, inputs, results[0]);
  } else if (picks_elements(op)) {
    bound_picks(op, inputs, results);
  } else {
    bound_elementwise(op, inputs, results[0]);
    bound_sums(op, inputs, results[0]);
  }
  for (Bounded& result : results) {
    if (result.error) give_up_at_extremes(result);
  }
  return results;
}

}  // namespace plumb
