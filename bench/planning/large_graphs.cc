#include "large_graphs.h"

#include <protozero/pbf_writer.hpp>
#include <vector>

namespace plumb::bench {
namespace {

using protozero::pbf_writer;

/// Writes a GraphProto. The numbers are the fields' in onnx.proto.
class GraphWriter {
 public:
  int nodes() const { return nodes_; }

  std::string node(const std::string& op, const std::vector<std::string>& inputs) {
    std::string output = "t" + std::to_string(nodes_++);
    pbf_writer proto(graph_, 1);
    for (const std::string& input : inputs) proto.add_string(1, input);
    proto.add_string(2, output);
    proto.add_string(3, "make_" + output);
    proto.add_string(4, op);
    if (op == "Concat") {
      pbf_writer axis(proto, 5);
      axis.add_string(1, "axis");
      axis.add_int64(3, 1);
      axis.add_int32(20, 2);
    }
    return output;
  }

  /// Each differs from the one before, so that no two branches are the same.
  std::string weights(const std::vector<int64_t>& shape) {
    size_t size = 1;
    for (const int64_t extent : shape) size *= extent;
    return constant(shape, float_type, std::vector<float>(size, 1.0F / static_cast<float>(constants_ + 20)));
  }

  std::string index(int64_t value) { return constant({1}, int64_type, std::vector<int64_t>{value}); }

  std::string model(const std::string& output) {
    declare(11, "x", true);
    declare(12, output, false);
    std::string file;
    pbf_writer proto(file);
    proto.add_int64(1, 8);
    proto.add_message(7, bytes_);
    pbf_writer(proto, 8).add_int64(2, 17);
    return file;
  }

 private:
  static constexpr int float_type = 1;
  static constexpr int int64_type = 7;

  template <class T>
  std::string constant(const std::vector<int64_t>& shape, int type, const std::vector<T>& values) {
    std::string name = "c" + std::to_string(constants_++);
    pbf_writer proto(graph_, 5);
    for (const int64_t extent : shape) proto.add_int64(1, extent);
    proto.add_int32(2, type);
    proto.add_string(8, name);
    proto.add_bytes(9, reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    return name;
  }

  void declare(int field, const std::string& name, bool with_shape) {
    pbf_writer value(graph_, field);
    value.add_string(1, name);
    pbf_writer type(value, 2);
    pbf_writer tensor(type, 1);
    tensor.add_int32(1, float_type);
    if (!with_shape) return;
    pbf_writer shape(tensor, 2);
    pbf_writer(shape, 1).add_string(2, "batch");
    pbf_writer(shape, 1).add_int64(1, graph_width);
  }

  std::string bytes_;
  pbf_writer graph_{bytes_};
  int nodes_ = 0;
  int constants_ = 0;
};

}  // namespace

std::string large_graph(std::string_view kind, int nodes) {
  GraphWriter graph;
  const auto bend = [&](const std::string& x) {
    return graph.node("Tanh", {graph.node("Add", {x, graph.weights({graph_width})})});
  };
  std::string last = "x";
  std::vector<std::string> branches;
  while (graph.nodes() < nodes) {
    if (kind == "chain") {
      last = bend(last);
    } else if (kind == "layers") {
      last = graph.node("Add", {last, bend(graph.node("MatMul", {last, graph.weights({graph_width, graph_width})}))});
    } else if (kind == "fan") {
      branches.push_back(bend("x"));
    } else {
      last = graph.node("Concat", {last, bend("x")});
    }
    if (kind == "windows")
      last = graph.node("Slice", {last, graph.index(1 - 2 * graph_width), graph.index(INT32_MAX), graph.index(1)});
  }
  return graph.model(branches.empty() ? last : graph.node("Concat", branches));
}

}  // namespace plumb::bench
