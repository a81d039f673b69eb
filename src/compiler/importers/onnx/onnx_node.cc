#include "compiler/importers/onnx/onnx_node.h"

#include <algorithm>

#include "compiler/importers/onnx/element_type.h"
#include "compiler/importers/onnx/scope.h"

namespace plumb::onnx {

Expr as_tensor(const Binding& binding) {
  if (binding.kind == Binding::Kind::Blocked) fail(ErrorCode::Unsupported, "{}", for_one_processor);
  if (binding.kind != Binding::Kind::Tensor) {
    fail(ErrorCode::Unsupported, "a sequence or an empty optional is not supported in this place");
  }
  if (binding.foreign_type != 0) native_dtype(binding.foreign_type);
  return binding.values[0];
}

OnnxNode::OnnxNode(const Scope& scope, const NodeProto& proto, const Bindings& inputs, int64_t opset, bool guessed)
    : scope_(scope),
      proto_(proto),
      inputs_(inputs),
      opset_(opset),
      guessed_(guessed),
      inputs_read_(inputs.size()),
      attributes_read_(proto.attributes.size()) {}

Builder& OnnxNode::builder() const { return scope_.builder(); }

Binding OnnxNode::binding(size_t i) {
  if (i >= inputs_.size()) return {};
  inputs_read_[i] = true;
  return inputs_[i];
}

Expr OnnxNode::input(size_t i) {
  require(has(i), "input {} is missing", i);
  inputs_read_[i] = true;
  return as_tensor(inputs_[i]);
}

Exprs OnnxNode::inputs(size_t first) {
  Exprs values;
  for (size_t i = first; i < input_count(); ++i) values.push_back(input(i));
  return values;
}

Expr OnnxNode::widened_input(size_t i) {
  if (!has(i) || element_type(inputs_[i].foreign_type).narrow_bits == 0) return input(i);
  return binding(i).values[0];
}

Expr OnnxNode::fixed(size_t i, std::string_view role) {
  const Expr value = optional(i);
  if (!value || inputs_[i].overridable < 0) return value;
  Overridable& initializer = scope_.model().overridables[inputs_[i].overridable];
  if (initializer.fixed_because.empty()) {
    initializer.fixed_because = format("{} node '{}' ({})", role, display_name(proto_), proto_.op);
  }
  const ValueId constant = builder().graph().add_constant(initializer.stored);
  builder().graph().add_source(constant, {std::string(initializer.declaration->name)});
  return {builder(), constant};
}

Exprs OnnxNode::apply(const Op& op) {
  Exprs values;
  for (size_t i = 0; i < input_count(); ++i) values.push_back(op.is_shape_operand(i) ? shape_input(i) : optional(i));
  return add_node(builder(), op, values);
}

Expr OnnxNode::ints(const Ints& values) const { return {builder(), builder().ints(values)}; }
Expr OnnxNode::scalar(DType dtype, double value) const { return {builder(), builder().scalar(dtype, value)}; }

bool OnnxNode::has_attribute(std::string_view name) const {
  return std::any_of(proto_.attributes.begin(), proto_.attributes.end(), [&](const AttributeProto& attribute) {
    return attribute.name == name && scope_.frame().resolve(attribute) != nullptr;
  });
}

const AttributeProto* OnnxNode::find(std::string_view name, AttributeType type) {
  constexpr std::string_view type_names[] = {"",        "a float", "an integer", "a string", "a tensor",
                                             "a graph", "floats",  "integers",   "strings"};
  const AttributeProto* found = nullptr;
  for (size_t i = 0; i < proto_.attributes.size(); ++i) {
    if (proto_.attributes[i].name != name) continue;
    require(found == nullptr, "attribute '{}' is given twice", name);
    attributes_read_[i] = true;
    found = scope_.frame().resolve(proto_.attributes[i]);
  }
  if (found != nullptr && type != AttributeType::Undefined) {
    require(found->type == type && (type != AttributeType::Graph || found->graph != nullptr),
            "attribute '{}' must be {}", name, type_names[static_cast<int>(type)]);
  }
  return found;
}

const AttributeProto& OnnxNode::get(std::string_view name, AttributeType type) {
  const AttributeProto* attribute = find(name, type);
  if (attribute == nullptr) fail(ErrorCode::InvalidModel, "attribute '{}' is missing", name);
  return *attribute;
}

int64_t OnnxNode::integer(std::string_view name) { return get(name, AttributeType::Int).ints[0]; }

int64_t OnnxNode::integer(std::string_view name, int64_t fallback) {
  const AttributeProto* attribute = find(name, AttributeType::Int);
  return attribute != nullptr ? attribute->ints[0] : fallback;
}

int64_t OnnxNode::positive(std::string_view name, std::optional<int64_t> fallback) {
  const int64_t value = fallback ? integer(name, *fallback) : integer(name);
  require(0 < value && value <= INT32_MAX, "attribute '{}' must be a positive size, but is {}", name, value);
  return value;
}

double OnnxNode::real(std::string_view name, double fallback) {
  const AttributeProto* attribute = find(name, AttributeType::Float);
  return attribute != nullptr ? attribute->floats[0] : static_cast<float>(fallback);
}

std::string_view OnnxNode::text(std::string_view name, std::string_view fallback) {
  const AttributeProto* attribute = find(name, AttributeType::String);
  return attribute != nullptr ? attribute->strings[0] : fallback;
}

Ints OnnxNode::integers(std::string_view name, const Ints& fallback) {
  const AttributeProto* attribute = find(name, AttributeType::Ints);
  return attribute != nullptr ? attribute->ints : fallback;
}

std::vector<float> OnnxNode::reals(std::string_view name) {
  const AttributeProto* attribute = find(name, AttributeType::Floats);
  return attribute != nullptr ? attribute->floats : std::vector<float>();
}

Names OnnxNode::texts(std::string_view name) {
  const AttributeProto* attribute = find(name, AttributeType::Strings);
  return attribute != nullptr ? attribute->strings : Names();
}

DType OnnxNode::dtype(std::string_view name, DType fallback) {
  const int64_t code = integer(name, 0);
  return code == 0 ? fallback : native_dtype(code);
}

Binding OnnxNode::tensor(std::string_view name) { return scope_.load(get(name, AttributeType::Tensor).tensor); }
const GraphProto& OnnxNode::graph(std::string_view name) { return *get(name, AttributeType::Graph).graph; }
void OnnxNode::ignore(std::string_view name) { find(name, AttributeType::Undefined); }

void OnnxNode::needs(bool known, std::string_view what) const {
  // Nothing is known of a guess, and that is no reason to report this node.
  if (!known)
    fail(guessed_ ? ErrorCode::InvalidModel : ErrorCode::Unsupported, "{} must be known before the run", what);
}

int OnnxNode::known_rank(Expr value) const {
  needs(value.rank() >= 0, "the rank of its inputs");
  return value.rank();
}

void OnnxNode::check_all_read() const {
  for (size_t i = 0; i < proto_.attributes.size(); ++i) {
    if (!attributes_read_[i] && scope_.frame().resolve(proto_.attributes[i]) != nullptr) {
      fail(ErrorCode::Unsupported, "attribute '{}' is not supported", proto_.attributes[i].name);
    }
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (has(i) && !inputs_read_[i])
      fail(ErrorCode::Unsupported, "input {} ('{}') is not supported", i, proto_.inputs[i]);
  }
}

}  // namespace plumb::onnx
