#include "runtime/session/inputs.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/graph/size_formula.h"

namespace plumb {
namespace {

std::string expectation(const Signature& signature) {
  if (signature.inputs.empty()) return "the model takes no inputs";
  return "the model takes " + describe_tensors(signature.inputs);
}

void check_input(const TensorInfo& declared, const Tensor& given) {
  if (given.dtype() != declared.dtype || !shape_fits(declared, given.shape())) {
    fail(ErrorCode::InvalidArgument, "input '{}' is {}, but the model expects {}", declared.name, given,
         describe_type(declared));
  }
}

[[noreturn, gnu::cold]] void refuse_sizes(const Signature& signature, const Condition& broken,
                                          std::span<const Tensor> inputs) {
  std::string given;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    for (const SizeTerm& term : broken.formula->terms) {
      if (!term.reads_input() || term.input != i) continue;
      given += format("{}input '{}' is ", given.empty() ? "" : " and ", signature.inputs[i].name);
      given += term.operation == SizeOperation::Value ? format("{}", inputs[i].values<int64_t>()[0])
                                                      : format("{}", inputs[i]);
      break;
    }
  }
  fail(ErrorCode::InvalidArgument, "{}, but the model was exported for {}; export it again for these sizes", given,
       broken.text);
}

[[noreturn]] void refuse_name(const Network& network, const std::string& name) {
  for (const FixedInitializer& fixed : network.fixed_initializers) {
    if (fixed.name == name) {
      fail(ErrorCode::InvalidArgument, "'{}' is a stored value that cannot be overridden: {}", name, fixed.reason);
    }
  }
  fail(ErrorCode::InvalidArgument, "there is no input named '{}'; {}", name, expectation(network.signature));
}

}  // namespace

bool shape_fits(const TensorInfo& declared, const Shape& shape) {
  return !declared.shape || std::equal(declared.shape->begin(), declared.shape->end(), shape.begin(), shape.end(),
                                       [](const Dimension& dimension, int64_t extent) {
                                         return dimension.size < 0 || dimension.size == extent;
                                       });
}

void check_inputs(const Signature& signature, std::span<const Tensor> inputs) {
  const size_t required = signature.inputs.size();
  if (inputs.size() > required + signature.overridable.size()) {
    fail(ErrorCode::InvalidArgument, "too many inputs: {} given, but {}", inputs.size(), expectation(signature));
  }
  for (size_t i = 0; i < required; ++i) {
    if (i >= inputs.size() || !inputs[i]) {
      fail(ErrorCode::InvalidArgument, "input '{}' is missing; {}", signature.inputs[i].name, expectation(signature));
    }
    check_input(signature.inputs[i], inputs[i]);
  }
  for (size_t i = required; i < inputs.size(); ++i) {
    if (inputs[i]) check_input(signature.overridable[i - required], inputs[i]);
  }
  for (const Condition& condition : signature.conditions) {
    if (condition.formula->evaluate(inputs) == 0) refuse_sizes(signature, condition, inputs);
  }
}

std::vector<Tensor> positional_inputs(const Network& network, const NamedTensors& inputs) {
  const Signature& signature = network.signature;
  std::unordered_map<std::string_view, size_t> positions;
  size_t count = 0;
  for (const TensorInfo& info : signature.inputs) positions.emplace(info.name, count++);
  for (const TensorInfo& info : signature.overridable) positions.emplace(info.name, count++);
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    if (!signature.inputs[i].signature_name.empty()) positions.emplace(signature.inputs[i].signature_name, i);
  }
  std::vector<Tensor> arranged(signature.inputs.size());
  for (const auto& [name, tensor] : inputs) {
    const auto found = positions.find(name);
    if (found == positions.end()) refuse_name(network, name);
    arranged.resize(std::max(arranged.size(), found->second + 1));
    if (arranged[found->second]) fail(ErrorCode::InvalidArgument, "input '{}' is given under both its names", name);
    arranged[found->second] = tensor;
  }
  check_inputs(signature, arranged);
  return arranged;
}

InputBinder::InputBinder(const Network& network) {
  if (network.defaults.empty()) return;
  defaults_.resize(network.signature.inputs.size());
  for (const ConstantPtr& stored : network.defaults) defaults_.push_back(stored->tensor());
  bound_ = defaults_;
}

std::span<const Tensor> InputBinder::bind(std::span<const Tensor> inputs) {
  if (bound_.empty()) return inputs;
  for (size_t i = 0; i < bound_.size(); ++i) bound_[i] = i < inputs.size() && inputs[i] ? inputs[i] : defaults_[i];
  return bound_;
}

// Copying, unlike moving, keeps the room that each tensor has for a shape.
void InputBinder::release() { std::copy(defaults_.begin(), defaults_.end(), bound_.begin()); }

std::vector<Tensor> graph_inputs(const Network& network, std::span<const Tensor> inputs) {
  check_inputs(network.signature, inputs);
  InputBinder binder(network);
  const std::span<const Tensor> bound = binder.bind(inputs);
  std::vector<Tensor> all(bound.begin(), bound.end());
  for (const Variable& variable : network.variables) all.push_back(variable.initial->tensor());
  return all;
}

}  // namespace plumb
