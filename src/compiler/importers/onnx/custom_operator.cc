#include "compiler/importers/onnx/custom_operator.h"

#include "compiler/importers/custom_node.h"
#include "compiler/importers/onnx/onnx_node.h"

namespace plumb::onnx {
namespace {

Attribute plain_attribute(std::string_view name, const AttributeProto& value) {
  Attribute attribute{std::string(name)};
  if (value.type == AttributeType::Int || value.type == AttributeType::Ints) {
    attribute.integers = value.ints;
  } else if (value.type == AttributeType::Float || value.type == AttributeType::Floats) {
    attribute.kind = Attribute::Kind::Reals;
    attribute.reals.assign(value.floats.begin(), value.floats.end());
  } else if (value.type == AttributeType::String) {
    attribute.kind = Attribute::Kind::Text;
    if (!value.strings.empty()) attribute.text = value.strings[0];
  } else {
    fail(ErrorCode::Unsupported, "a plugin takes numbers, lists of numbers and texts, and attribute '{}' is none",
         name);
  }
  return attribute;
}

}  // namespace

Bindings lower_custom(const Scope& scope, const NodeProto& node, const Bindings& inputs,
                      std::shared_ptr<const CustomKernel> kernel) {
  Custom op{.source_op = qualified_op(node), .kernel = std::move(kernel)};
  for (const AttributeProto& attribute : node.attributes) {
    if (const AttributeProto* value = scope.frame().resolve(attribute))
      op.attributes.push_back(plain_attribute(attribute.name, *value));
  }
  Exprs tensors;
  for (const Binding& input : inputs)
    tensors.push_back(input.kind == Binding::Kind::Nothing ? Expr() : as_tensor(input));
  const Exprs outputs = add_custom_node(scope.builder(), std::move(op), tensors, node.outputs.size());
  return {outputs.begin(), outputs.end()};
}

}  // namespace plumb::onnx
