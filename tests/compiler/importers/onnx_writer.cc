#include "onnx_writer.h"

#include <numeric>
#include <protozero/pbf_writer.hpp>

namespace plumb {
namespace {

using protozero::pbf_writer;

std::string value_info(const std::string& name, const Shape* shape) {
  std::string message;
  pbf_writer info(message);
  info.add_string(1, name);
  pbf_writer type(info, 2);
  pbf_writer tensor(type, 1);
  tensor.add_int32(1, 1);
  if (shape != nullptr) {
    pbf_writer dimensions(tensor, 2);
    for (const int64_t extent : *shape) pbf_writer(dimensions, 1).add_int64(1, extent);
  }
  tensor.commit();
  type.commit();
  return message;
}

}  // namespace

std::string onnx_tensor(const std::string& name, const Shape& shape, const std::vector<float>& values) {
  std::string message;
  pbf_writer tensor(message);
  tensor.add_packed_int64(1, shape.begin(), shape.end());
  tensor.add_int32(2, 1);
  tensor.add_packed_float(4, values.begin(), values.end());
  tensor.add_string(8, name);
  return message;
}

OnnxWriter& OnnxWriter::input(const std::string& name, const Shape& shape) {
  pbf_writer(graph_).add_message(11, value_info(name, &shape));
  return *this;
}

OnnxWriter& OnnxWriter::initializer(const std::string& name, const Shape& shape) {
  std::vector<float> values(element_count(shape));
  std::iota(values.begin(), values.end(), 1.0F);
  pbf_writer(graph_).add_message(5, onnx_tensor(name, shape, values));
  return *this;
}

OnnxWriter& OnnxWriter::node(const std::string& op, const std::vector<std::string>& inputs, const std::string& output,
                             const std::map<std::string, int64_t>& attributes) {
  pbf_writer graph(graph_);
  pbf_writer node(graph, 1);
  for (const std::string& input : inputs) node.add_string(1, input);
  node.add_string(2, output);
  node.add_string(4, op);
  for (const auto& [name, value] : attributes) {
    pbf_writer attribute(node, 5);
    attribute.add_string(1, name);
    attribute.add_int64(3, value);
  }
  return *this;
}

std::string OnnxWriter::bytes() const {
  std::string graph = graph_;
  pbf_writer(graph).add_message(12, value_info("y", nullptr));
  std::string message;
  pbf_writer model(message);
  model.add_int64(1, 10);
  model.add_message(7, graph);
  pbf_writer(model, 8).add_int64(2, 23);
  return message;
}

Imported OnnxWriter::imported(const ImportOptions& options) const {
  const auto file = std::make_shared<std::string>(bytes());
  return import_onnx({std::as_bytes(std::span(*file)), file}, ".", options);
}

}  // namespace plumb
