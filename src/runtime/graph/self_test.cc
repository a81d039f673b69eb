#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "runtime/graph/network.h"

namespace plumb {
namespace {

// Shares of an output's largest magnitude. They allow for the rounding of a whole model, not of one step.
constexpr double float32_tolerance = 1e-3;
constexpr double low_precision_tolerance = 5e-2;

bool is_byte(DType dtype) { return dtype == DType::Int8 || dtype == DType::UInt8; }

bool computes_in_few_bits(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    for (const ValueId output : node.outputs) {
      const DType dtype = graph.type(output).dtype;
      if (is_byte(dtype) || dtype == DType::Float16 || dtype == DType::BFloat16) return true;
    }
  }
  return false;
}

std::optional<std::string> miss(const Tensor& got, const Tensor& wanted, double tolerance) {
  if (got.dtype() != wanted.dtype() || got.shape() != wanted.shape()) return format("is {} instead of {}", got, wanted);
  const std::vector<double> values = to_doubles(got);
  const std::vector<double> answers = to_doubles(wanted);
  double scale = 0;
  for (const double answer : answers) scale = std::isfinite(answer) ? std::max(scale, std::abs(answer)) : scale;
  const double allowed = is_float(got.dtype()) || is_byte(got.dtype()) ? tolerance * scale : 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const bool same = values[i] == answers[i] || (std::isnan(values[i]) && std::isnan(answers[i]));
    if (!same && !(std::abs(values[i] - answers[i]) <= allowed))
      return format("has {:.6g} instead of {:.6g} at element {}", values[i], answers[i], i);
  }
  return std::nullopt;
}

}  // namespace

std::vector<Tensor> self_test_inputs(const SelfTest& test) {
  std::vector<Tensor> inputs;
  inputs.reserve(test.inputs.size());
  for (const ConstantPtr& input : test.inputs) inputs.push_back(input->tensor());
  return inputs;
}

std::optional<std::string> self_test_failure(const Network& network, std::span<const Tensor> outputs, bool in_fp16) {
  const bool coarse = in_fp16 || computes_in_few_bits(*network.graph);
  for (size_t i = 0; i < network.self_test.outputs.size(); ++i) {
    const Tensor answer = network.self_test.outputs[i]->tensor();
    if (const auto how = miss(outputs[i], answer, coarse ? low_precision_tolerance : float32_tolerance))
      return format("output '{}' {}", network.signature.outputs[i].name, *how);
  }
  return std::nullopt;
}

}  // namespace plumb
