#include "compiler/importers/tflite/tflite_node.h"

#include <algorithm>

#include "compiler/importers/formulas.h"
#include "compiler/importers/tflite/quantization.h"

namespace plumb::tflite {

const TensorDef& TfliteNode::tensor(size_t i) const {
  require(has(i), "input {} is missing", i);
  return scope_->graph.tensors[op_->inputs[i]];
}

const TensorDef& TfliteNode::result(size_t i) const {
  require(i < op_->outputs.size(), "output {} is missing", i);
  return scope_->graph.tensors[op_->outputs[i]];
}

Binding TfliteNode::binding(size_t i) const {
  require(has(i), "input {} is missing", i);
  return scope_->find(op_->inputs[i]);
}

Expr TfliteNode::input(size_t i) const {
  const Expr value = binding(i).value;
  require(static_cast<bool>(value), "input '{}' is a resource handle, not a tensor", tensor(i).name);
  return value;
}

Expr TfliteNode::real(size_t i) const { return has(i) ? dequantized(input(i), tensor(i)) : Expr(); }

BlockWeights TfliteNode::blocks(size_t i) const {
  const TensorDef& matrix = tensor(i);
  const auto parameter = [&](int64_t index, DType dtype) {
    if (index == no_tensor) return Expr();
    const Expr value = scope_->find(index).value;
    require(static_cast<bool>(value), "the blocks of '{}' have a resource handle for a parameter", matrix.name);
    return value.cast(dtype).reshape({matrix.shape[0], -1});
  };
  return {input(i), parameter(matrix.block_scales, DType::Float32), parameter(matrix.block_zero_points, matrix.dtype()),
          matrix.block_size};
}

Ints TfliteNode::constant_ints(size_t i) const {
  std::optional<Ints> values = input(i).known_ints();
  if (!values) unsupported("input '{}' must be a constant of integers", tensor(i).name);
  return std::move(*values);
}

int64_t TfliteNode::constant_int(size_t i) const {
  const Ints values = constant_ints(i);
  require(values.size() == 1, "input '{}' must be one number, but is {}", tensor(i).name, values);
  return values[0];
}

int TfliteNode::rank(size_t i) const {
  if (const int computed = input(i).rank(); computed >= 0) return computed;
  if (!tensor(i).has_rank) unsupported("the rank of input '{}' must be known", tensor(i).name);
  return tensor(i).type().rank();
}

int64_t TfliteNode::dim(size_t i, int64_t axis) const {
  const int64_t computed = input(i).dim(axis);
  return computed != unknown_dim || tensor(i).type().rank() != rank(i) ? computed : tensor(i).type().dim(axis);
}

std::optional<TfliteNode> TfliteNode::producer(size_t i, std::initializer_list<std::string_view> ops) const {
  const OperatorDef* found = has(i) ? scope_->producer(op_->inputs[i]) : nullptr;
  if (found == nullptr || found->is_custom || std::find(ops.begin(), ops.end(), found->op) == ops.end()) return {};
  return TfliteNode(*scope_, *found);
}

void TfliteNode::update(size_t i, Expr value) const {
  const TensorDef& state = tensor(i);
  if (!state.is_variable) return;
  scope_->variables[scope_->model.variable_of(state)] = as_declared(value, state).reshape(state.stored_shape);
}

}  // namespace plumb::tflite
