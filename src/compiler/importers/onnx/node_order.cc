#include "compiler/importers/onnx/node_order.h"

#include <unordered_map>

#include "runtime/core/check.h"

namespace plumb::onnx {
namespace {

/// The index of the node that defines each name.
using Definitions = std::unordered_map<std::string_view, int>;
constexpr int by_input = -1;
constexpr int by_initializer = -2;
constexpr int from_outside = -3;

Definitions find_definitions(const GraphProto& graph) {
  Definitions definitions;
  definitions.reserve(graph.nodes.size() + graph.initializers.size());
  for (const ValueInfoProto& input : graph.inputs) {
    require(definitions.emplace(input.name, by_input).second, "input '{}' is listed twice", input.name);
  }
  for (const TensorProto& initializer : graph.initializers) {
    int& definition = definitions.emplace(initializer.name, by_input).first->second;
    require(definition == by_input, "initializer '{}' is defined twice", initializer.name);
    definition = by_initializer;
  }
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    for (const std::string_view output : graph.nodes[i].outputs) {
      require(output.empty() || definitions.emplace(output, i).second,
              "tensor '{}' is defined twice, the second time by node '{}'", output, display_name(graph.nodes[i]));
    }
  }
  return definitions;
}

/// For each node, the nodes whose results it or its subgraphs read. Fills in the free names on the way.
std::vector<std::vector<int>> find_producers(GraphProto& graph) {
  Definitions definitions = find_definitions(graph);
  const auto find = [&](std::string_view name) {
    const auto [entry, is_new] = definitions.emplace(name, from_outside);
    if (is_new && !name.empty()) graph.free_names.push_back(name);
    return entry->second;
  };
  std::vector<std::vector<int>> producers(graph.nodes.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const auto read = [&](const Names& names) {
      for (const std::string_view name : names) {
        if (const int producer = find(name); producer >= 0) producers[i].push_back(producer);
      }
    };
    read(graph.nodes[i].inputs);
    for (const AttributeProto& attribute : graph.nodes[i].attributes) {
      if (attribute.graph) read(attribute.graph->free_names);
    }
  }
  for (const ValueInfoProto& output : graph.outputs) find(output.name);
  return producers;
}

}  // namespace

void sort_nodes(GraphProto& graph) {
  const std::vector<std::vector<int>> producers = find_producers(graph);
  enum class State : uint8_t { Waiting, OnPath, Placed };
  std::vector<State> states(graph.nodes.size(), State::Waiting);
  std::vector<NodeProto> sorted;
  sorted.reserve(graph.nodes.size());

  // Depth first, on a stack of our own: a chain may be longer than the call stack is deep.
  std::vector<std::pair<int, size_t>> path;
  const auto enter = [&](int node) {
    require(states[node] != State::OnPath, "the graph has a cycle: node '{}' depends on its own output",
            display_name(graph.nodes[node]));
    if (states[node] == State::Placed) return;
    states[node] = State::OnPath;
    path.emplace_back(node, 0);
  };
  for (int root = 0; root < std::ssize(graph.nodes); ++root) {
    for (enter(root); !path.empty();) {
      auto& [node, visited] = path.back();
      if (visited < producers[node].size()) {
        enter(producers[node][visited++]);
        continue;
      }
      states[node] = State::Placed;
      sorted.push_back(std::move(graph.nodes[node]));
      path.pop_back();
    }
  }
  graph.nodes = std::move(sorted);
}

}  // namespace plumb::onnx
