#include "compiler/decoders/interface.h"

#include <algorithm>
#include <set>

#include "runtime/core/dtype.h"
#include "runtime/core/text.h"
#include "runtime/ops/indexing.h"

namespace plumb::decoders {
namespace {

bool mentions(const std::string& name, std::string_view word) { return name.find(word) != std::string::npos; }

/// The values whose elements `value` is made of, the nearest first.
ValueIds sources_of(const Graph& graph, ValueId value) {
  constexpr size_t most = 64;
  ValueIds found{value};
  for (size_t i = 0; i < found.size() && found.size() < most; ++i) {
    const Node* node = graph.producer(found[i]);
    for (size_t input = 0; node != nullptr && input < node->inputs.size(); ++input) {
      if (passes_on(*node, input)) found.push_back(node->inputs[input]);
    }
  }
  return found;
}

/// By the exporters' names, or else by where the elements go.
std::optional<size_t> output_after(const Network& network, size_t input) {
  const std::string& name = network.signature.inputs[input].name;
  const std::vector<TensorInfo>& outputs = network.signature.outputs;
  std::set<std::string> names{"new_" + name, "next_" + name};
  for (const std::string_view past : {"past_key_values", "past"}) {
    for (const char* present : {"present", "present_key_values"}) {
      if (name.starts_with(past)) names.insert(present + name.substr(past.size()));
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (names.contains(outputs[i].name)) return i;
  }
  const Graph& graph = *network.graph;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (std::ranges::count(sources_of(graph, graph.outputs()[i]), graph.inputs()[input]) > 0) return i;
  }
  return std::nullopt;
}

/// One sequence, with nothing in it yet. A free width is that of the steps that are appended.
ConstantPtr empty_past(const Graph& graph, size_t input, size_t output) {
  const Type& type = graph.type(graph.inputs()[input]);
  Shape shape = *type.shape;
  if (shape.front() < 0) shape.front() = 1;
  if (std::ranges::count(shape, unknown_dim) > 1) {
    for (const ValueId source : sources_of(graph, graph.outputs()[output])) {
      if (shape.back() < 0 && graph.type(source).rank() == type.rank()) shape.back() = graph.type(source).dim(-1);
    }
  }
  std::ranges::replace(shape, unknown_dim, 0);
  return std::make_shared<Constant>(Tensor::zeros(type.dtype, shape));
}

std::optional<Role> role_by_name(const TensorInfo& input, const Type& type) {
  const std::string name = lowercase(input.name);
  const bool is_of_encoder = mentions(name, "encoder") || mentions(name, "cross");
  if (mentions(name, "use_cache")) return Role::Switch;
  if (is_float(type.dtype) && type.rank() == 3 && is_of_encoder) return Role::Context;
  if (mentions(name, "mask") && type.rank() == 2) return is_of_encoder ? Role::ContextMask : Role::Mask;
  if (type.dtype != DType::Int64 && type.dtype != DType::Int32) return std::nullopt;
  if (mentions(name, "pos") && (type.rank() == 1 || type.rank() == 2)) return Role::Positions;
  return type.rank() == 2 ? std::optional(Role::Tokens) : std::nullopt;
}

std::optional<Port> port_of(const Network& network, size_t input) {
  const Graph& graph = *network.graph;
  const TensorInfo& info = network.signature.inputs[input];
  const Type& type = graph.type(graph.inputs()[input]);
  if (const std::optional<Role> role = role_by_name(info, type)) return Port{*role};
  const std::optional<size_t> output = type.rank() > 0 ? output_after(network, input) : std::nullopt;
  if (!output) return std::nullopt;
  const bool is_of_encoder = mentions(info.name, "encoder") || mentions(info.name, "cross");
  return Port{is_of_encoder ? Role::ContextPast : Role::State, empty_past(graph, input, *output), *output};
}

}  // namespace

bool passes_on(const Node& node, size_t input) {
  if (node.inputs[input] == no_value) return false;
  const auto* elements = node.op.as<ScatterElements>();
  const auto* slices = node.op.as<ScatterNd>();
  const bool replaces = (elements != nullptr && elements->mode == ScatterMode::Replace) ||
                        (slices != nullptr && slices->mode == ScatterMode::Replace);
  return replaces ? input != 1 : node.op.is_moved_operand(input);
}

std::optional<size_t> Interface::find(Role role) const {
  const auto found = std::ranges::find(ports, role, &Port::role);
  return found == ports.end() ? std::nullopt : std::optional<size_t>(found - ports.begin());
}

std::optional<Interface> read_interface(const Network& network) {
  const Signature& signature = network.signature;
  const Graph& graph = *network.graph;
  const auto takes_tokens = [&](size_t i) {
    return role_by_name(signature.inputs[i], graph.type(graph.inputs()[i])) == Role::Tokens;
  };
  int token_inputs = 0;
  for (size_t i = 0; i < signature.inputs.size(); ++i) token_inputs += takes_tokens(i) ? 1 : 0;
  if (token_inputs != 1 || signature.outputs.empty()) return std::nullopt;

  Interface interface;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const std::optional<Port> port = port_of(network, i);
    if (!port) return std::nullopt;
    interface.ports.push_back(*port);
  }
  for (const ConstantPtr& stored : network.defaults) interface.ports.push_back({Role::Stored, stored});
  size_t output = signature.outputs.size();
  for (const Variable& variable : network.variables)
    interface.ports.push_back({Role::State, variable.initial, output++});

  const auto named = std::ranges::find(signature.outputs, "logits", &TensorInfo::name);
  interface.logits = named == signature.outputs.end() ? 0 : named - signature.outputs.begin();
  const Type& logits = graph.type(graph.outputs()[interface.logits]);
  const bool lacks_context =
      (interface.find(Role::ContextPast) || interface.find(Role::ContextMask)) && !interface.find(Role::Context);
  if (!interface.find(Role::State) || lacks_context || !is_float(logits.dtype) || (logits.shape && logits.rank() != 3))
    return std::nullopt;
  return interface;
}

}  // namespace plumb::decoders
