#include "compiler/exporters/onnx/graph_writer.h"

#include <algorithm>

#include "compiler/exporters/names.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/ops/builder.h"

namespace plumb::onnx_export {

GraphWriter::GraphWriter(Document& document, OnnxGraph& target, const Graph& graph)
    : document_(document), target_(target), graph_(graph), ids_(graph.value_count(), left_out) {}

Ids GraphWriter::write(const Ids& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) ids_[graph_.inputs()[i]] = inputs[i];
  for (const Node& node : graph_.nodes()) {
    try {
      write_node(node);
    } catch (const Error& error) {
      rethrow_in(describe_node(node.op, node.origin), error);
    }
  }
  Ids results;
  for (const ValueId output : graph_.outputs()) results.push_back(id_of(output));
  return results;
}

void GraphWriter::write_node(const Node& node) {
  node_ = &node;
  std::optional<Ids> results;
  const size_t first = target_.nodes.size();
  for (const auto family : {write_arithmetic, write_layer, write_movement, write_sampling, write_sequence}) {
    if (!results) results = family(*this, node.op);
  }
  if (!results) fail_as_inexpressible("this operator");
  if (target_.nodes.size() > first && !node.origin.empty()) target_.nodes.back().name = node.origin[0].name;
  if (const std::string name = weights_name(graph_, node); !name.empty()) document_.suggest_name(input(1), name);
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    ids_[node.outputs[i]] = (*results)[i];
    document_.suggest_name((*results)[i], source_name(graph_, node.outputs[i]));
  }
}

Id GraphWriter::as_output(Id id) {
  if (!computed_.contains(id)) id = add("Identity", {id});
  computed_.erase(id);
  return id;
}

Tensor GraphWriter::known(size_t i) const {
  const Constant* value = graph_.constant(node_->input(i));
  return value != nullptr ? value->tensor() : Tensor();
}

std::optional<Ints> GraphWriter::known_ints(size_t i) const { return constant_ints(graph_, node_->input(i)); }

Id GraphWriter::id_of(ValueId value) {
  if (value == no_value) return left_out;
  if (ids_[value] == left_out) {
    ids_[value] = constant(graph_.constant(value)->tensor());
    document_.suggest_name(ids_[value], source_name(graph_, value));
  }
  return ids_[value];
}

Id GraphWriter::input_as(size_t i, DType dtype) {
  return !has(i) || type(i).dtype == dtype ? input(i) : cast(input(i), dtype);
}

Id GraphWriter::single_input(size_t i, DType dtype, const Ints& shape) {
  if (!has(i) || type(i).shape == shape) return input_as(i, dtype);
  if (const Tensor value = known(i))
    return value.size() == 0 ? left_out : constant(convert(value, dtype).reshaped(shape));
  return add("Reshape", {input_as(i, dtype), ints(shape)});
}

Ids GraphWriter::inputs() {
  Ids all;
  for (const ValueId value : node_->inputs) all.push_back(id_of(value));
  return all;
}

void GraphWriter::need_opset(int64_t opset) { document_.needed_opset = std::max(document_.needed_opset, opset); }

Ids GraphWriter::add_node(std::string_view op, Ids inputs, size_t outputs, Attributes attributes) {
  // A Loop must list its condition even if it has none.
  while (op != "Loop" && !inputs.empty() && inputs.back() == left_out) inputs.pop_back();
  Ids results(outputs);
  for (Id& result : results) computed_.insert(result = document_.new_id());
  target_.nodes.push_back({std::string(op), "", std::move(inputs), results, std::move(attributes)});
  return results;
}

Id GraphWriter::add(std::string_view op, Ids inputs, Attributes attributes) {
  return add_node(op, std::move(inputs), 1, std::move(attributes))[0];
}

Id GraphWriter::constant(Tensor tensor) {
  const Id id = document_.new_id();
  target_.initializers[id] = std::move(tensor);
  return id;
}

Id GraphWriter::ints(const Ints& values) { return constant(Tensor::from({std::ssize(values)}, values)); }

Id GraphWriter::number(double value) { return constant(convert(Tensor::scalar(value), type(0).dtype)); }

Id GraphWriter::cast(Id x, DType to) {
  const auto is_x = [&](const Port& port) { return port.id == x; };
  // An initializer that is also an input may be replaced.
  if (target_.initializers.contains(x) && std::none_of(target_.inputs.begin(), target_.inputs.end(), is_x)) {
    return constant(convert(target_.initializers.at(x), to));
  }
  return add("Cast", {x}, {{"to", type_code(to)}});
}

Id GraphWriter::transpose(Id x, const Ints& permutation) {
  if (permutation == identity_permutation(static_cast<int>(permutation.size()))) return x;
  if (const auto inner = transposed(x)) return transpose(inner->first, permute(inner->second, permutation));
  const Id result = add("Transpose", {x}, {{"perm", permutation}});
  transposes_[result] = {x, permutation};
  return result;
}

std::optional<std::pair<Id, Ints>> GraphWriter::transposed(Id x) const {
  return transposes_.contains(x) ? std::optional(transposes_.at(x)) : std::nullopt;
}

Id GraphWriter::reduce(std::string_view op, Id x, const Ints& axes, bool keep_dims) {
  if (op == "ReduceSum" || has_opset(18)) return add(op, {x, ints(axes)}, {{"keepdims", flag(keep_dims)}});
  return add(op, {x}, {{"axes", axes}, {"keepdims", flag(keep_dims)}});
}

void fail_as_inexpressible(std::string_view what) {
  fail(ErrorCode::Unsupported, "Plumb cannot write {} as ONNX; write a .plumb file", what);
}

}  // namespace plumb::onnx_export
