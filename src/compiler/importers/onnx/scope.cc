#include "compiler/importers/onnx/scope.h"

#include <algorithm>
#include <unordered_set>

#include "compiler/importers/onnx/element_type.h"
#include "compiler/importers/onnx/operator_table.h"

namespace plumb::onnx {
namespace {

/// Long names and lists count as work, since each call of a function copies them.
constexpr size_t bytes_per_node = 256;
constexpr size_t operands_per_node = 16;

size_t work_of(const NodeProto& node, const Frame& frame) {
  size_t listed = 0;
  for (const AttributeProto& attribute : node.attributes) {
    if (const AttributeProto* value = frame.resolve(attribute)) listed += value->ints.size() + value->floats.size();
  }
  return 1 + (node.op.size() + listed * sizeof(int64_t)) / bytes_per_node +
         (node.inputs.size() + node.outputs.size() + node.attributes.size()) / operands_per_node;
}

}  // namespace

void Frame::import_opsets(const std::vector<Opset>& imported) {
  for (const Opset& opset : imported) opsets[opset.domain] = opset.version;
}

const AttributeProto* Frame::resolve(const AttributeProto& attribute) const {
  if (attribute.reference.empty()) return &attribute;
  const auto argument = arguments.find(attribute.reference);
  return argument == arguments.end() ? nullptr : argument->second;
}

std::vector<const ValueInfoProto*> provided_inputs(const GraphProto& graph) {
  std::unordered_set<std::string_view> stored;
  for (const TensorProto& initializer : graph.initializers) stored.insert(initializer.name);
  std::vector<const ValueInfoProto*> inputs;
  for (const ValueInfoProto& input : graph.inputs) {
    if (!stored.contains(input.name)) inputs.push_back(&input);
  }
  return inputs;
}

Scope::Scope(ModelState& model, Builder& builder, const Frame& frame, std::string prefix, int depth)
    : model_(model), builder_(builder), frame_(frame), prefix_(std::move(prefix)), depth_(depth) {
  check_nesting(depth);
}

void Scope::define(std::string_view name, Binding binding) {
  if (name.empty()) return;
  model_.spend((prefix_.size() + name.size()) / bytes_per_node + binding.values.size() / operands_per_node);
  if (binding.kind == Binding::Kind::Tensor) {
    builder_.graph().add_source(binding.values[0].id(), {prefix_ + std::string(name)});
  }
  names_[name] = std::move(binding);
}

const Binding& Scope::find(std::string_view name) const {
  const auto found = names_.find(name);
  require(found != names_.end(), "tensor '{}' is not defined: it is no input, initializer or output of a node", name);
  return found->second;
}

Binding Scope::load(const TensorProto& tensor) const {
  const StoredTensor& stored = model_.tensors.get(tensor);
  Binding binding = Expr(
      builder_, stored.constant ? builder_.graph().add_constant(stored.constant) : builder_.scalar(DType::Bool, 0));
  if (!element_type(stored.element_type).is_native()) binding.foreign_type = stored.element_type;
  return binding;
}

Binding Scope::guess(DType dtype) const {
  ++model_.guesses;
  Binding binding = Expr(builder_, builder_.graph().add_input({dtype, std::nullopt}));
  binding.guessed = true;
  return binding;
}

Bindings Scope::lower(const GraphProto& graph) {
  graph_ = &graph;
  model_.spend(1 + (graph.initializers.size() + graph.inputs.size() + graph.outputs.size()) / operands_per_node);
  for (const TensorProto& initializer : graph.initializers) {
    if (!names_.contains(initializer.name)) define(initializer.name, load(initializer));
  }
  const Origin origin = builder_.origin();
  for (const NodeProto& node : graph.nodes) lower_node(node);
  builder_.set_origin(origin);
  Bindings outputs;
  for (const ValueInfoProto& output : graph.outputs) outputs.push_back(find(output.name));
  return outputs;
}

Scope Scope::nested(const GraphProto& graph, Subgraph* target, std::string_view prefix) const {
  Scope inner(model_, target != nullptr ? target->builder() : builder_, frame_, prefix_ + std::string(prefix),
              depth_ + 1);
  for (const std::string_view name : graph.free_names) {
    Binding& captured = inner.names_[name] = find(name);
    model_.spend(captured.values.size());
    if (target == nullptr) continue;
    for (Expr& value : captured.values) value = target->capture(value);
  }
  return inner;
}

Bindings Scope::lower_nested(const GraphProto& graph, const Bindings& inputs, Subgraph* target,
                             std::string_view prefix) const {
  Scope inner = nested(graph, target, prefix);
  const std::vector<const ValueInfoProto*> declared = provided_inputs(graph);
  require(declared.size() == inputs.size(), "its subgraph takes {} inputs, but gets {}", declared.size(),
          inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inner.define(declared[i]->name, inputs[i]);
  return inner.lower(graph);
}

void Scope::lower_node(const NodeProto& node) {
  const SourceNode source{prefix_ + std::string(display_name(node)), std::string(node.op)};
  model_.spend(work_of(node, frame_) + source.name.size() / bytes_per_node);
  builder_.set_origin({source});
  try {
    Bindings inputs;
    for (const std::string_view name : node.inputs) inputs.push_back(name.empty() ? Binding() : find(name));
    const bool guessed = depends_on_guess(node, inputs);
    Bindings outputs = try_node(node, inputs, guessed);
    for (size_t i = 0; i < std::min(outputs.size(), node.outputs.size()); ++i) {
      outputs[i].guessed = outputs[i].guessed || guessed;
      outputs[i].overridable = -1;
      define(node.outputs[i], std::move(outputs[i]));
    }
  } catch (const Error& error) {
    // The builder has already named the node in the errors of shape rules.
    const std::string context = format("node '{}' ({})", source.name, source.op);
    if (std::string_view(error.what()).starts_with(context)) throw;
    rethrow_in(context, error);
  }
}

Bindings Scope::try_node(const NodeProto& node, const Bindings& inputs, bool guessed) {
  const int64_t guesses_before = model_.guesses;
  try {
    const FunctionProto* function = model_.function(node);
    if (function != nullptr) return call(*function, node, inputs);
    Bindings outputs = lower_operator(*this, node, inputs, guessed);
    if (model_.guesses == guesses_before) return outputs;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::Unsupported) {
      model_.refuse(node, error.what());
    } else if (!is_fault_of_model(error) || (!guessed && model_.guesses == guesses_before)) {
      throw;
    }
  }
  return guess_outputs(node, inputs);
}

Bindings Scope::call(const FunctionProto& function, const NodeProto& node, const Bindings& inputs) {
  require(inputs.size() <= function.body.inputs.size() && node.outputs.size() <= function.body.outputs.size(),
          "the function takes {} inputs and gives {} outputs", function.body.inputs.size(),
          function.body.outputs.size());
  model_.spend(
      (frame_.opsets.size() + function.opsets.size() + function.attribute_names.size() + function.defaults.size()) /
      operands_per_node);
  Frame frame{frame_.opsets};
  frame.import_opsets(function.opsets);
  for (const std::string_view name : function.attribute_names) frame.arguments[name] = nullptr;
  for (const AttributeProto& fallback : function.defaults) frame.arguments[fallback.name] = &fallback;
  for (const AttributeProto& attribute : node.attributes) {
    const auto argument = frame.arguments.find(attribute.name);
    if (argument == frame.arguments.end()) {
      fail(ErrorCode::Unsupported, "the function has no attribute '{}'", attribute.name);
    }
    if (attribute.graph && !attribute.graph->free_names.empty()) {
      fail(ErrorCode::Unsupported, "a graph that is passed to a function may not read the caller's tensors");
    }
    if (const AttributeProto* value = frame_.resolve(attribute)) argument->second = value;
  }

  Scope inner(model_, builder_, frame, builder_.origin().front().name + "/", depth_ + 1);
  for (size_t i = 0; i < function.body.inputs.size(); ++i) {
    inner.names_[function.body.inputs[i].name] = i < inputs.size() ? inputs[i] : Binding();
  }
  return inner.lower(function.body);
}

Bindings Scope::guess_outputs(const NodeProto& node, const Bindings& inputs) {
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.graph && model_.searched.insert(attribute.graph.get()).second) search_subgraph(*attribute.graph);
  }
  const bool follows_input = !inputs.empty() && !inputs[0].values.empty();
  Bindings outputs;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    outputs.push_back(guess(follows_input ? inputs[0].values[0].dtype() : DType::Float32));
  }
  return outputs;
}

void Scope::search_subgraph(const GraphProto& graph) const {
  Graph scratch;
  Builder builder(scratch);
  Scope inner(model_, builder, frame_, prefix_, depth_ + 1);
  for (const ValueInfoProto* input : provided_inputs(graph)) inner.define(input->name, inner.guess());
  for (const std::string_view name : graph.free_names) inner.define(name, inner.guess());
  inner.lower(graph);
}

bool Scope::depends_on_guess(const NodeProto& node, const Bindings& inputs) const {
  if (model_.unsupported.empty()) return false;
  const auto captures_guess = [&](const AttributeProto& attribute) {
    return attribute.graph && std::any_of(attribute.graph->free_names.begin(), attribute.graph->free_names.end(),
                                          [&](std::string_view name) { return find(name).guessed; });
  };
  return std::any_of(inputs.begin(), inputs.end(), [](const Binding& input) { return input.guessed; }) ||
         std::any_of(node.attributes.begin(), node.attributes.end(), captures_guess);
}

}  // namespace plumb::onnx
