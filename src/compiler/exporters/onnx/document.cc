#include "compiler/exporters/onnx/document.h"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "compiler/importers/onnx/element_type.h"
#include "plumb/version.h"
#include "runtime/core/check.h"

namespace plumb::onnx_export {
namespace {

using Writer = protozero::pbf_writer;

/// Protocol buffers end at 2 GiB.
constexpr size_t most_weight_bytes = (size_t{2} << 30) - (size_t{64} << 20);

void remove_unused(OnnxGraph& graph, std::vector<bool>& used) {
  for (const Port& output : graph.outputs) used[output.id] = true;
  for (const Port& input : graph.inputs) used[input.id] = true;
  std::vector<OnnxNode> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::none_of(node->outputs.begin(), node->outputs.end(), [&](Id id) { return used[id]; })) continue;
    for (const Id input : node->inputs) {
      if (input != left_out) used[input] = true;
    }
    for (const Attribute& attribute : node->attributes) {
      if (const auto* body = std::get_if<std::shared_ptr<OnnxGraph>>(&attribute.value)) remove_unused(**body, used);
    }
    kept.push_back(std::move(*node));
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
  std::erase_if(graph.initializers, [&](const auto& entry) { return !used[entry.first]; });
}

/// The field numbers are those of onnx.proto.
class Serializer {
 public:
  explicit Serializer(Document& document) : document_(document) {}

  std::string model() {
    std::string bytes;
    Writer model(bytes);
    model.add_int64(1, document_.opset <= 18 ? 8 : document_.opset <= 20 ? 9 : document_.opset <= 22 ? 10 : 13);
    model.add_string(2, "Plumb");
    model.add_string(3, std::string(version()));
    write(Writer(model, 7), document_.graph, document_.name.empty() ? "model" : document_.name);
    Writer(model, 8).add_int64(2, document_.opset);
    for (const auto& [key, value] : document_.metadata) {
      Writer entry(model, 14);
      entry.add_string(1, key);
      entry.add_string(2, value);
    }
    return bytes;
  }

 private:
  std::string name_of(Id id) {
    if (id == left_out) return "";
    while (document_.names[id].empty()) document_.suggest_name(id, format("tensor_{}", unnamed_++));
    return document_.names[id];
  }

  void write(Writer graph, const OnnxGraph& content, const std::string& name) {
    for (const OnnxNode& node : content.nodes) write(Writer(graph, 1), node);
    graph.add_string(2, name);
    for (const auto& [id, tensor] : content.initializers) write(Writer(graph, 5), id, tensor);
    for (const Port& input : content.inputs) write(Writer(graph, 11), input);
    for (const Port& output : content.outputs) write(Writer(graph, 12), output);
  }

  void write(Writer node, const OnnxNode& content) {
    for (const Id input : content.inputs) node.add_string(1, name_of(input));
    for (const Id output : content.outputs) node.add_string(2, name_of(output));
    std::string name = content.name;
    while (name.empty() || !node_names_.insert(name).second) name = format("{}_{}", content.op, unnamed_++);
    node.add_string(3, name);
    node.add_string(4, content.op);
    for (const Attribute& attribute : content.attributes) write(Writer(node, 5), attribute);
  }

  void write(Writer attribute, const Attribute& content) {
    attribute.add_string(1, content.name);
    if (const auto* integer = std::get_if<int64_t>(&content.value)) {
      attribute.add_int64(3, *integer);
    } else if (const auto* real = std::get_if<double>(&content.value)) {
      attribute.add_float(2, static_cast<float>(*real));
    } else if (const auto* text = std::get_if<std::string>(&content.value)) {
      attribute.add_string(4, *text);
    } else if (const auto* integers = std::get_if<Ints>(&content.value)) {
      for (const int64_t item : *integers) attribute.add_int64(8, item);
    } else if (const auto* reals = std::get_if<std::vector<double>>(&content.value)) {
      for (const double item : *reals) attribute.add_float(7, static_cast<float>(item));
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&content.value)) {
      for (const std::string& item : *texts) attribute.add_string(9, item);
    } else {
      write(Writer(attribute, 6), *std::get<std::shared_ptr<OnnxGraph>>(content.value), content.name);
    }
    constexpr int kinds[] = {2, 1, 3, 7, 6, 8, 5};
    attribute.add_enum(20, kinds[content.value.index()]);
  }

  void write(Writer tensor, Id id, const Tensor& content) {
    weight_bytes_ += content.byte_size();
    if (weight_bytes_ > most_weight_bytes) {
      fail(ErrorCode::LimitExceeded, "the weights are past the 2 GiB that one ONNX file holds; write a .plumb file");
    }
    for (const int64_t extent : content.shape()) tensor.add_int64(1, extent);
    tensor.add_int64(2, type_code(content.dtype()));
    tensor.add_string(8, name_of(id));
    tensor.add_bytes(9, content.size() == 0 ? "" : reinterpret_cast<const char*>(content.bytes()), content.byte_size());
  }

  /// Nested writers drop an empty message, but an empty shape is a scalar and an empty dimension is a free one.
  static std::string shape_message(const std::vector<Dimension>& dimensions) {
    std::string shape;
    for (const Dimension& dimension : dimensions) {
      std::string message;
      if (dimension.size >= 0) Writer(message).add_int64(1, dimension.size);
      if (dimension.size < 0 && !dimension.symbol.empty()) Writer(message).add_string(2, dimension.symbol);
      Writer(shape).add_message(1, message);
    }
    return shape;
  }

  void write(Writer value, const Port& port) {
    value.add_string(1, name_of(port.id));
    Writer type(value, 2);
    Writer tensor_type(type, 1);
    tensor_type.add_int64(1, type_code(port.info.dtype));
    if (port.info.shape) tensor_type.add_message(2, shape_message(*port.info.shape));
  }

  Document& document_;
  std::set<std::string> node_names_;
  int64_t unnamed_ = 0;
  size_t weight_bytes_ = 0;
};

}  // namespace

Id Document::new_id() {
  names.emplace_back();
  return static_cast<Id>(names.size()) - 1;
}

void Document::suggest_name(Id id, const std::string& wanted) {
  if (!wanted.empty() && names[id].empty() && taken_names.insert(wanted).second) names[id] = wanted;
}

int64_t type_code(DType dtype) {
  int64_t code = 1;
  while (onnx::element_type(code).dtype != dtype) ++code;
  return code;
}

std::string serialize(Document document) {
  std::vector<bool> used(document.names.size());
  remove_unused(document.graph, used);
  return Serializer(document).model();
}

}  // namespace plumb::onnx_export
