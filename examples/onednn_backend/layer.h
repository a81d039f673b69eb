#pragma once

// From Plumb's nodes to oneDNN's primitives.

#include <plumb/plugin.h>

#include <oneapi/dnnl/dnnl.hpp>
#include <vector>

namespace onednn {

struct Argument {
  int role;  ///< DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, ...
  const plumb_plugin_tensor* tensor;
  dnnl::memory::desc layout;  ///< How Plumb stores it.
};

struct Layer {
  dnnl::primitive_desc primitive;
  std::vector<Argument> arguments;
};

/// The primitive for `node`, followed by `activation` unless that is null. Throws the reason if there is none.
Layer describe_layer(const dnnl::engine& engine, const plumb_plugin_node& node, const plumb_plugin_node* activation);

}  // namespace onednn
