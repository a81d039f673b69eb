#include "compiler/importers/tflite/model_state.h"

#include <algorithm>

#include "compiler/importers/tflite/stored_tensor.h"
#include "runtime/core/check.h"
#include "runtime/core/limits.h"

namespace plumb::tflite {

ConstantPtr ModelState::zeros_like(const TensorDef& tensor) {
  // Streaming state is small, and the file need not hold a byte of it.
  constexpr size_t most_bytes = size_t{1} << 30;
  variable_bytes_ += checked_byte_size(tensor.dtype(), tensor.stored_shape);
  if (variable_bytes_ > most_bytes) {
    fail(ErrorCode::LimitExceeded, "with '{}', the model's variables are past the limit of {} bytes", tensor.name,
         most_bytes);
  }
  Tensor zeros = Tensor::zeros(tensor.dtype(), tensor.stored_shape);
  if (tensor.dtype() == DType::Int8 && tensor.is_quantized()) {
    std::fill_n(zeros.bytes(), zeros.size(), static_cast<std::byte>(tensor.zero_points[0]));
  }
  return std::make_shared<Constant>(std::move(zeros));
}

ModelState::ModelState(const ModelDef& model, int64_t entry, const SharedBytes& file)
    : model(model), owner_(file.owner) {
  for (const SubgraphDef* graph : model.reachable_from(entry)) find_variables(*graph);
}

ModelState::ResourceName ModelState::resource_name(const OperatorDef& handle) {
  enum { Container, SharedName };
  return {handle.options.text(Container), handle.options.text(SharedName)};
}

size_t ModelState::variable_of(const OperatorDef& handle) const {
  return resource_variables_.at(resource_name(handle));
}

void ModelState::find_variables(const SubgraphDef& graph) {
  for (const TensorDef& tensor : graph.tensors) {
    if (!tensor.is_variable) continue;
    tensor_variables_[&tensor] = variables.size();
    variables.push_back({tensor.name, zeros_like(tensor)});
  }
  std::unordered_map<int64_t, size_t> handles;
  for (const OperatorDef& op : graph.operators) {
    if (op.is_custom) continue;
    if (op.op == "VAR_HANDLE" && !op.outputs.empty()) {
      const auto [entry, is_new] = resource_variables_.emplace(resource_name(op), variables.size());
      if (is_new) variables.push_back({graph.name_of(op), nullptr});
      handles[op.outputs[0]] = entry->second;
    }
    const Ints& values = op.op == "READ_VARIABLE" ? op.outputs : op.inputs;
    if (!op.op.ends_with("_VARIABLE") || op.inputs.empty() || values.empty() || values.back() == no_tensor) continue;
    const auto handle = handles.find(op.inputs[0]);
    if (handle != handles.end() && !variables[handle->second].initial) {
      variables[handle->second].initial = zeros_like(graph.tensors[values.back()]);
    }
  }
}

const ConstantPtr& ModelState::stored(const TensorDef& tensor) {
  ConstantPtr& constant = stored_[&tensor];
  if (!constant) constant = std::make_shared<Constant>(read_stored_tensor(tensor, owner_));
  return constant;
}

void ModelState::refuse(const SubgraphDef& graph, const OperatorDef& op, std::string reason) {
  if (refused_.insert(&op).second) unsupported.push_back({std::string(op.op), graph.name_of(op), std::move(reason)});
}

void ModelState::spend(size_t nodes) {
  spent_ += nodes;
  if (spent_ > limits::nodes) {
    fail(ErrorCode::LimitExceeded, "the model expands past the limit of {} nodes", limits::nodes);
  }
}

}  // namespace plumb::tflite
