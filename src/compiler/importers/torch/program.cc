#include "compiler/importers/torch/program.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "compiler/files/text.h"
#include "runtime/core/check.h"
#include "runtime/core/limits.h"

namespace plumb::torch {
namespace {

using Json = nlohmann::json;
using Kind = Argument::Kind;

constexpr int64_t schema_major = 8;
constexpr int64_t complex64_code = 10;
constexpr size_t most_json_bytes = size_t{256} << 20;

/// A union is an object with one member.
std::pair<std::string_view, const Json&> alternative(const Json& json) {
  require(json.is_object() && json.size() == 1, "a union has not exactly one member");
  return {json.begin().key(), json.begin().value()};
}

const Json::array_t& list(const Json& json) { return json.get_ref<const Json::array_t&>(); }
const Json::object_t& members(const Json& json) { return json.get_ref<const Json::object_t&>(); }
const std::string& text(const Json& json) { return json.get_ref<const std::string&>(); }

int64_t integer(const Json& json) {
  require(json.is_number_integer() || json.is_boolean(), "an integer is expected, not a {}", json.type_name());
  return json.is_boolean() ? static_cast<int64_t>(json.get<bool>()) : json.get<int64_t>();
}

double real(const Json& json) {
  if (!json.is_string()) return json.get<double>();
  return text(json) == "Infinity" ? HUGE_VAL : text(json) == "-Infinity" ? -HUGE_VAL : std::nan("");
}

std::optional<DType> scalar_type(int64_t code) {
  switch (code) {
    case 1: return DType::UInt8;
    case 2: return DType::Int8;
    case 3: return DType::Int16;
    case 4: return DType::Int32;
    case 5: return DType::Int64;
    case 6: return DType::Float16;
    case 7: return DType::Float32;
    case 8: return DType::Float64;
    case complex64_code: return DType::UInt64;
    case 12: return DType::Bool;
    case 13: return DType::BFloat16;
    case 28: return DType::UInt16;
    case 34: return DType::UInt32;
    case 35: return DType::UInt64;
    default: return std::nullopt;
  }
}

/// A size that depends on the data has no example, and any above 1 serves.
int64_t example_of(const Json& size) {
  const auto [kind, value] = alternative(size);
  if (kind == "as_int") return integer(value);
  return value.contains("hint") && !value.at("hint").is_null() ? integer(alternative(value.at("hint")).second) : 2;
}

TensorMeta read_meta(const Json& json) {
  constexpr int64_t strided_layout = 7;
  TensorMeta meta{scalar_type(integer(json.at("dtype"))), integer(json.at("layout")) == strided_layout};
  if (list(json.at("sizes")).size() > limits::rank) {
    fail(ErrorCode::LimitExceeded, "a tensor's rank is past the limit of {}", limits::rank);
  }
  for (const Json& size : list(json.at("sizes"))) {
    const auto [kind, value] = alternative(size);
    meta.sizes.push_back(kind == "as_int" ? Size{integer(value)} : Size{unknown_dim, text(value.at("expr_str"))});
    meta.example_sizes.push_back(example_of(size));
    require(meta.example_sizes.back() >= 0, "a tensor has a negative size");
  }
  for (const Json& stride : list(json.at("strides"))) meta.strides.push_back(example_of(stride));
  meta.strides.resize(meta.sizes.size());
  meta.is_complex = integer(json.at("dtype")) == complex64_code;
  meta.offset = example_of(json.at("storage_offset"));
  return meta;
}

FxGraph read_graph(const Json& json, int depth);
Argument read_argument(const Json& json, int depth);

Argument read_typed(std::string_view kind, const Json& value, int depth) {
  if (depth > limits::nesting) {
    fail(ErrorCode::LimitExceeded, "graphs and lists are nested past the limit of {} levels", limits::nesting);
  }
  if (kind == "as_none") return {};
  if (kind == "as_tensor") return {Kind::Tensor, text(value.at("name"))};
  if (kind == "as_name") return {Kind::Symbol, text(value)};
  if (kind == "as_string" || kind == "as_operator") return {Kind::Text, text(value)};
  if (kind == "as_float") return {.kind = Kind::Float, .real = real(value)};
  if (kind == "as_complex")
    return {.kind = Kind::Complex, .real = real(value.at("real")), .imaginary = real(value.at("imag"))};
  if (kind == "as_int" || kind == "as_bool") {
    return {kind == "as_int" ? Kind::Int : Kind::Bool, "", integer(value), static_cast<double>(integer(value))};
  }
  if (kind == "as_graph") {
    return {.kind = Kind::Graph, .graph = std::make_shared<FxGraph>(read_graph(value.at("graph"), depth + 1))};
  }
  if (value.is_array() && kind.ends_with('s')) {
    Argument items{Kind::List};
    for (const Json& item : value) items.items.push_back(read_typed(kind.substr(0, kind.size() - 1), item, depth + 1));
    return items;
  }
  if (kind.starts_with("as_sym_") || kind == "as_optional_tensor") return read_argument(value, depth + 1);
  return {Kind::Other, std::string(kind)};
}

Argument read_argument(const Json& json, int depth) {
  const auto [kind, value] = alternative(json);
  return read_typed(kind, value, depth);
}

std::vector<Argument> read_flattened(const Json& json, int depth) {
  std::vector<Argument> flat;
  for (const Json& entry : list(json)) {
    Argument argument = read_argument(entry, depth);
    if (argument.kind == Kind::List) {
      flat.insert(flat.end(), argument.items.begin(), argument.items.end());
    } else {
      flat.push_back(std::move(argument));
    }
  }
  return flat;
}

FxNode read_node(const Json& json, int depth) {
  constexpr std::string_view prefix = "torch.ops.";
  FxNode node{"", text(json.at("target")), {}, read_flattened(json.at("outputs"), depth)};
  if (json.contains("name") && json.at("name").is_string()) {
    node.name = text(json.at("name"));
  } else {
    node.name = node.outputs.empty() || !node.outputs[0].is_named() ? node.target : node.outputs[0].text;
  }
  for (const Json& input : list(json.at("inputs"))) {
    node.inputs.emplace_back(text(input.at("name")), read_argument(input.at("arg"), depth));
  }
  // It wraps an operator in tokens, which keep side effects in order. The order of the nodes does that too.
  if (node.target == "torch.ops.higher_order.with_effects" && node.inputs.size() >= 2 && !node.outputs.empty()) {
    node.target = node.inputs[1].second.text;
    node.inputs.erase(node.inputs.begin(), node.inputs.begin() + 2);
    node.outputs.erase(node.outputs.begin());
  }
  if (node.target.starts_with(prefix)) node.target.erase(0, prefix.size());
  return node;
}

FxGraph read_graph(const Json& json, int depth) {
  FxGraph graph{read_flattened(json.at("inputs"), depth), read_flattened(json.at("outputs"), depth)};
  if (list(json.at("nodes")).size() > limits::nodes) {
    fail(ErrorCode::LimitExceeded, "the graph is past the limit of {} nodes", limits::nodes);
  }
  for (const Json& node : list(json.at("nodes"))) graph.nodes.push_back(read_node(node, depth));
  for (const auto& value : members(json.at("tensor_values"))) graph.values[value.first] = read_meta(value.second);
  for (const auto& [table, dtype] :
       {std::pair("sym_int_values", DType::Int64), std::pair("sym_bool_values", DType::Bool),
        std::pair("sym_float_values", DType::Float64)}) {
    if (!json.contains(table)) continue;
    for (const auto& [name, value] : members(json.at(table))) {
      TensorMeta& meta = graph.values[name] = {dtype};
      if (dtype != DType::Int64 || !value.contains("as_expr")) continue;
      meta.formula = text(value.at("as_expr").at("expr_str"));
      meta.example = example_of(value);
    }
  }
  return graph;
}

std::vector<Role> read_roles(const Json& json) {
  std::vector<Role> roles;
  for (const Json& spec : list(json)) {
    const auto [kind, value] = alternative(spec);
    roles.push_back({std::string(kind)});
    for (const auto& member : members(value)) {
      if (member.first.ends_with("_name")) roles.back().path = text(member.second);
    }
  }
  return roles;
}

void drop_tokens(std::vector<Argument>& arguments, const std::vector<Role>& roles) {
  for (size_t i = 0; i < roles.size(); ++i) {
    if (roles[i].kind == "token") arguments[i] = {};
  }
}

std::vector<SymbolRange> read_ranges(const Json& json) {
  std::vector<SymbolRange> ranges;
  for (const auto& [formula, range] : members(json)) {
    const auto bound = [](const Json& value, double open) { return value.is_null() ? open : real(value); };
    ranges.push_back({formula, bound(range.at("min_val"), -HUGE_VAL), bound(range.at("max_val"), HUGE_VAL)});
  }
  return ranges;
}

/// The keys of a dictionary or the fields of a class, in a node of a pytree. Null for a list.
Json keys_of(const Json& node, const Json& module) {
  const Json& context = node.at("context");
  if (node.at("type") == "collections.namedtuple") {
    const bool is_known = module.contains("treespec_namedtuple_fields") && context.is_string() &&
                          module.at("treespec_namedtuple_fields").contains(text(context));
    return is_known ? module.at("treespec_namedtuple_fields").at(text(context)).at("field_names") : Json();
  }
  if (context.contains("dict_context")) return context.at("dict_context");
  Json keys = context.is_string() ? Json::parse(text(context), nullptr, false) : Json();
  if (!keys.is_array()) return {};
  // A dataclass lists its fields, and then those that are None.
  return !keys.empty() && keys[0].is_array() ? std::move(keys[0]) : std::move(keys);
}

void add_paths(const Json& node, const std::string& path, const Json& module, int depth,
               std::vector<std::string>& paths) {
  constexpr size_t longest_path = 4096;
  if (depth > limits::nesting || path.size() > longest_path) {
    fail(ErrorCode::LimitExceeded, "the arguments are nested past the limit of {} levels, or their keys past {} bytes",
         limits::nesting, longest_path);
  }
  if (node.at("type").is_null()) return paths.push_back(path);
  const Json keys = keys_of(node, module);
  const Json::array_t& children = list(node.at("children_spec"));
  for (size_t i = 0; i < children.size(); ++i) {
    const bool has_key = i < keys.size() && keys[i].is_primitive();
    const std::string key = !has_key ? std::to_string(i) : keys[i].is_string() ? text(keys[i]) : keys[i].dump();
    add_paths(children[i], format("{}_{}", path, key), module, depth + 1, paths);
  }
}

std::vector<std::string> read_argument_paths(const Json& module) {
  const Json& signature = module.at("module_call_graph").at(0).at("signature");
  if (!signature.contains("forward_arg_names") || signature.at("forward_arg_names").is_null()) return {};
  const Json spec = Json::parse(text(signature.at("in_spec")));
  std::vector<std::string> paths;
  size_t position = 0;
  // The positional arguments, and then the keywords.
  for (const Json& group : list(spec.at(1).at("children_spec"))) {
    for (const Json& argument : list(group.at("children_spec")))
      add_paths(argument, text(signature.at("forward_arg_names").at(position++)), module, 0, paths);
  }
  return paths;
}

template <class Read>
auto read_document(std::span<const std::byte> bytes, const Read& read) {
  if (bytes.size() > most_json_bytes) {
    fail(ErrorCode::LimitExceeded, "a JSON member is past the limit of {} MiB", most_json_bytes >> 20);
  }
  try {
    const std::string_view document = as_text(bytes);
    return read(Json::parse(document.data(), document.data() + document.size()));
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail(ErrorCode::InvalidModel, "the exported program is damaged ({})",
         escape_controls(message.substr(message.find(' ') + 1, 200)));
  }
}

}  // namespace

std::string symbol_of(std::string_view formula) {
  constexpr std::string_view opening = "Symbol('";
  if (!formula.starts_with(opening)) return "";
  formula.remove_prefix(opening.size());
  return std::string(formula.substr(0, formula.find('\'')));
}

Type TensorMeta::type() const {
  Shape shape;
  for (const Size& size : sizes) shape.push_back(size.number);
  return {dtype.value_or(DType::Float32), shape};
}

const Argument* FxNode::input(std::string_view key) const {
  for (const auto& named : inputs) {
    if (named.first == key && named.second.kind != Kind::None) return &named.second;
  }
  return nullptr;
}

Program parse_program(std::span<const std::byte> json) {
  return read_document(json, [](const Json& document) {
    const int64_t major = integer(document.at("schema_version").at("major"));
    if (major != schema_major) {
      fail(ErrorCode::Unsupported, "it has version {} of torch.export's schema, and Plumb reads version {}", major,
           schema_major);
    }
    const Json& module = document.at("graph_module");
    Program program{read_graph(module.at("graph"), 0), read_roles(module.at("signature").at("input_specs")),
                    read_roles(module.at("signature").at("output_specs"))};
    require(program.input_roles.size() == program.graph.inputs.size() &&
                program.output_roles.size() == program.graph.outputs.size(),
            "the program's signature does not fit its graph");
    drop_tokens(program.graph.inputs, program.input_roles);
    drop_tokens(program.graph.outputs, program.output_roles);
    if (document.contains("range_constraints")) program.ranges = read_ranges(document.at("range_constraints"));
    if (document.contains("guards_code")) {
      for (const Json& guard : list(document.at("guards_code"))) program.guards.push_back(text(guard));
    }
    if (!program.guards.empty()) program.argument_paths = read_argument_paths(module);
    return program;
  });
}

std::map<std::string, Payload> parse_payloads(std::span<const std::byte> json) {
  return read_document(json, [](const Json& document) {
    std::map<std::string, Payload> payloads;
    for (const auto& entry : members(document.at("config"))) {
      Payload& payload = payloads[entry.first];
      payload.member = text(entry.second.at("path_name"));
      payload.is_pickled = integer(entry.second.at("use_pickle")) != 0;
      if (!payload.is_pickled) payload.meta = read_meta(entry.second.at("tensor_meta"));
    }
    return payloads;
  });
}

}  // namespace plumb::torch
