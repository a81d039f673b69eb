#include "compiler/importers/onnx/proto.h"

#include <algorithm>

#include "compiler/importers/onnx/node_order.h"
#include "compiler/importers/onnx/onnx_importer.h"
#include "compiler/importers/wire.h"
#include "runtime/core/limits.h"

namespace plumb {
namespace onnx {
namespace {

using wire::bytes;
using wire::fixed32;
using wire::get_bytes;
using wire::Reader;
using wire::varint;

/// The last field of that number, or nothing.
std::string_view find_bytes(std::string_view message, uint32_t tag) {
  std::string_view found;
  for (Reader reader = wire::read(message); reader.next(tag, protozero::pbf_wire_type::length_delimited);) {
    found = get_bytes(reader);
  }
  return found;
}

std::string_view canonical_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

TensorProto dense_tensor(std::string_view message) { return {find_bytes(message, 8), message, false}; }
TensorProto sparse_tensor(std::string_view message) { return {find_bytes(find_bytes(message, 1), 8), message, true}; }

Dimension parse_dimension(Reader reader) {
  Dimension dimension;
  while (reader.next()) {
    switch (reader.tag_and_type()) {
      case varint(1): dimension = {std::max<int64_t>(reader.get_int64(), -1), ""}; break;
      case bytes(2): dimension = {-1, reader.get_string()}; break;
      default: reader.skip();
    }
  }
  return dimension;
}

void parse_tensor_type(Reader reader, ValueInfoProto& info) {
  while (reader.next()) {
    if (reader.tag_and_type() == varint(1)) {
      info.element_type = reader.get_int64();
    } else if (reader.tag_and_type() == bytes(2)) {
      info.shape.emplace();
      for (Reader shape = reader.get_message(); shape.next(1, protozero::pbf_wire_type::length_delimited);) {
        if (std::ssize(*info.shape) == limits::rank) {
          fail(ErrorCode::LimitExceeded, "tensor '{}' has a rank past the limit of {}", info.name, limits::rank);
        }
        info.shape->push_back(parse_dimension(shape.get_message()));
      }
    } else {
      reader.skip();
    }
  }
}

ValueInfoProto parse_value_info(std::string_view message) {
  ValueInfoProto info{.name = find_bytes(message, 1)};
  for (Reader reader = wire::read(find_bytes(message, 2)); reader.next();) {
    switch (reader.tag_and_type()) {
      case bytes(1): parse_tensor_type(reader.get_message(), info); continue;
      case bytes(4): info.container = "a sequence"; break;
      case bytes(5): info.container = "a map"; break;
      case bytes(7): info.container = "an opaque value"; break;
      case bytes(8): info.container = "a sparse tensor"; break;
      case bytes(9): info.container = "an optional"; break;
      default: break;
    }
    reader.skip();
  }
  return info;
}

Opset parse_opset(std::string_view message) {
  Opset opset{canonical_domain(find_bytes(message, 1))};
  for (Reader reader = wire::read(message); reader.next(2, protozero::pbf_wire_type::varint);) {
    opset.version = reader.get_int64();
  }
  return opset;
}

AttributeType attribute_type(int64_t code) {
  constexpr int64_t sparse_tensor_code = 11;
  if (code == sparse_tensor_code) return AttributeType::Tensor;
  return 0 <= code && code < static_cast<int64_t>(AttributeType::Other) ? static_cast<AttributeType>(code)
                                                                        : AttributeType::Other;
}

/// Writers may leave out a value of zero, and the oldest leave out the type.
void settle_type(AttributeProto& attribute, AttributeType declared) {
  if (declared != AttributeType::Undefined) attribute.type = declared;
  if (attribute.type == AttributeType::Int) attribute.ints.resize(1);
  if (attribute.type == AttributeType::Float) attribute.floats.resize(1);
  if (attribute.type == AttributeType::String) attribute.strings.resize(1);
}

/// Parses the messages that nest, within the limits on their depth and number.
class Parser {
 public:
  ModelProto model(Reader reader) {
    ModelProto model;
    bool has_graph = false;
    while (next(reader)) {
      switch (reader.tag_and_type()) {
        case varint(1): model.ir_version = reader.get_int64(); break;
        case bytes(7):
          model.graph = graph(reader.get_message(), 0);
          has_graph = true;
          break;
        case bytes(8): model.opsets.push_back(parse_opset(get_bytes(reader))); break;
        case bytes(25): model.functions.push_back(function(reader.get_message())); break;
        default: reader.skip();
      }
    }
    require(has_graph, "the file is truncated or damaged: it holds no graph");
    require(!model.opsets.empty(), "the file is truncated or damaged: it names no operator set");
    return model;
  }

 private:
  /// A field of two bytes can become a struct of a hundred, so fields are counted as well as nodes.
  bool next(Reader& reader) {
    constexpr int64_t most_fields = 16 * limits::nodes;
    if (++fields_ > most_fields) fail(ErrorCode::LimitExceeded, "the file is past the limit of {} fields", most_fields);
    return reader.next();
  }

  GraphProto graph(Reader reader, int depth) {
    if (depth > limits::nesting) {
      fail(ErrorCode::LimitExceeded, "subgraphs are nested past the limit of {} levels", limits::nesting);
    }
    GraphProto graph;
    while (next(reader)) {
      switch (reader.tag_and_type()) {
        case bytes(1): graph.nodes.push_back(node(reader.get_message(), depth)); break;
        case bytes(2): graph.name = get_bytes(reader); break;
        case bytes(5): graph.initializers.push_back(dense_tensor(get_bytes(reader))); break;
        case bytes(11): graph.inputs.push_back(parse_value_info(get_bytes(reader))); break;
        case bytes(12): graph.outputs.push_back(parse_value_info(get_bytes(reader))); break;
        case bytes(15): graph.initializers.push_back(sparse_tensor(get_bytes(reader))); break;
        default: reader.skip();
      }
    }
    sort_nodes(graph);
    return graph;
  }

  FunctionProto function(Reader reader) {
    FunctionProto function;
    while (next(reader)) {
      switch (reader.tag_and_type()) {
        case bytes(1): function.name = get_bytes(reader); break;
        case bytes(4): function.body.inputs.push_back({get_bytes(reader)}); break;
        case bytes(5): function.body.outputs.push_back({get_bytes(reader)}); break;
        case bytes(6): function.attribute_names.push_back(get_bytes(reader)); break;
        case bytes(7): function.body.nodes.push_back(node(reader.get_message(), 0)); break;
        case bytes(9): function.opsets.push_back(parse_opset(get_bytes(reader))); break;
        case bytes(10): function.domain = canonical_domain(get_bytes(reader)); break;
        case bytes(11): function.defaults.push_back(attribute(reader.get_message(), 0)); break;
        case bytes(13): function.overload = get_bytes(reader); break;
        default: reader.skip();
      }
    }
    sort_nodes(function.body);
    return function;
  }

  NodeProto node(Reader reader, int depth) {
    if (++nodes_ > limits::nodes) {
      fail(ErrorCode::LimitExceeded, "the file is past the limit of {} nodes", limits::nodes);
    }
    NodeProto node;
    while (next(reader)) {
      switch (reader.tag_and_type()) {
        case bytes(1): node.inputs.push_back(get_bytes(reader)); break;
        case bytes(2): node.outputs.push_back(get_bytes(reader)); break;
        case bytes(3): node.name = get_bytes(reader); break;
        case bytes(4): node.op = get_bytes(reader); break;
        case bytes(5): node.attributes.push_back(attribute(reader.get_message(), depth)); break;
        case bytes(7): node.domain = canonical_domain(get_bytes(reader)); break;
        case bytes(8): node.overload = get_bytes(reader); break;
        default: reader.skip();
      }
    }
    require(!node.op.empty(), "the file is damaged: node '{}' has no operator", display_name(node));
    return node;
  }

  AttributeProto attribute(Reader reader, int depth) {
    AttributeProto attribute;
    AttributeType declared = AttributeType::Undefined;
    while (next(reader)) {
      const uint32_t tag = reader.tag();
      switch (reader.tag_and_type()) {
        case bytes(1): attribute.name = get_bytes(reader); continue;
        case varint(20): declared = attribute_type(reader.get_int64()); continue;
        case bytes(21): attribute.reference = get_bytes(reader); continue;
        case fixed32(2):
        case fixed32(7):
        case bytes(7): wire::append(reader, attribute.floats); break;
        case varint(3):
        case varint(8):
        case bytes(8): wire::append(reader, attribute.ints); break;
        case bytes(4):
        case bytes(9): attribute.strings.push_back(get_bytes(reader)); break;
        case bytes(5): attribute.tensor = dense_tensor(get_bytes(reader)); break;
        case bytes(22): attribute.tensor = sparse_tensor(get_bytes(reader)); break;
        case bytes(6): attribute.graph = std::make_shared<GraphProto>(graph(reader.get_message(), depth + 1)); break;
        default: reader.skip(); continue;
      }
      // The field of each value has the number of its type, plus one.
      attribute.type = tag == 22 ? AttributeType::Tensor : attribute_type(tag - 1);
    }
    require(!attribute.name.empty(), "the file is damaged: an attribute has no name");
    settle_type(attribute, declared);
    return attribute;
  }

  int64_t nodes_ = 0;
  int64_t fields_ = 0;
};

bool is_model_field(const Reader& reader) {
  constexpr uint32_t known[] = {varint(1), bytes(2), bytes(3),  bytes(4),  varint(5), bytes(6),
                                bytes(7),  bytes(8), bytes(14), bytes(20), bytes(25), bytes(26)};
  return std::find(std::begin(known), std::end(known), reader.tag_and_type()) != std::end(known);
}

}  // namespace

ModelProto parse_model(std::string_view bytes) {
  return wire::checked([&] { return Parser().model(wire::read(bytes)); });
}

std::string_view display_name(const NodeProto& node) {
  if (!node.name.empty()) return node.name;
  const auto named = std::find_if(node.outputs.begin(), node.outputs.end(), [](auto name) { return !name.empty(); });
  return named == node.outputs.end() ? node.op : *named;
}

std::string qualified_op(const NodeProto& node) {
  return node.domain.empty() ? std::string(node.op) : format("{}.{}", node.domain, node.op);
}

}  // namespace onnx

bool looks_like_onnx(std::span<const std::byte> bytes) {
  constexpr int64_t highest_plausible_ir_version = 100;
  bool has_version = false;
  try {
    for (wire::Reader reader(reinterpret_cast<const char*>(bytes.data()), bytes.size()); reader.next();) {
      if (!onnx::is_model_field(reader)) return false;
      if (reader.tag() == 7 && has_version) return true;
      if (reader.tag() != 1) {
        reader.skip();
        continue;
      }
      const int64_t version = reader.get_int64();
      if (version < 1 || version > highest_plausible_ir_version) return false;
      has_version = true;
    }
  } catch (const protozero::end_of_buffer_exception&) {
    return has_version;
  } catch (const protozero::exception&) {
    return false;
  }
  return has_version;
}

}  // namespace plumb
