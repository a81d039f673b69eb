#pragma once

// Plumb's tensors and nodes as the structs of plumb/plugin.h.

#include <cstddef>
#include <span>
#include <unordered_map>
#include <vector>

#include "plumb/plugin.h"
#include "runtime/graph/graph.h"

namespace plumb::plugin {

using TensorViews = std::vector<const plumb_plugin_tensor*>;

/// Owns the structs that it makes, and what they point to, except for the elements of tensors.
class Views {
 public:
  plumb_plugin_tensor* tensor(const Type& type, const Tensor* elements);
  plumb_plugin_node* node(const Op& op, const TensorViews& inputs, const TensorViews& outputs);

  template <class T>
  T* keep(const T* first, size_t count = 1) {
    return static_cast<T*>(keep_bytes(first, count * sizeof(T)));  // NOLINT(bugprone-sizeof-expression)
  }
  template <class T>
  const T* keep_list(const std::vector<T>& list) {
    return keep(list.data(), list.size());
  }

 private:
  /// The copy is followed by a zero.
  void* keep_bytes(const void* bytes, size_t size);

  std::vector<std::vector<std::byte>> kept_;
};

/// Parts of one graph, with one struct for each value.
class GraphViews {
 public:
  /// Unpacking weights copies them, so only a compiler gets those.
  enum class Weights { Hidden, Unpacked };

  GraphViews(const Graph& graph, Weights weights) : graph_(graph), weights_(weights) {}

  plumb_plugin_tensor* tensor(ValueId value);
  const plumb_plugin_node* node(const Node& node);
  const plumb_plugin_graph* step(std::span<const NodeId> nodes, const ValueIds& inputs, const ValueIds& outputs);

 private:
  TensorViews tensors(const ValueIds& values);

  const Graph& graph_;
  Weights weights_;
  Views views_;
  std::unordered_map<ValueId, plumb_plugin_tensor*> tensors_;
  std::vector<Tensor> unpacked_;
};

}  // namespace plumb::plugin
