#include "step.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace onednn {

Step::Step(const dnnl::engine& engine, const plumb_plugin_graph& graph, std::optional<std::string_view> saved)
    : engine_(engine), stream_(engine) {
  const Layer layer = describe_layer(engine, *graph.nodes[0], graph.node_count > 1 ? graph.nodes[1] : nullptr);
  bind_constants(layer, saved);
  for (const Argument& argument : layer.arguments) {
    if (argument.tensor->is_constant != 0) continue;
    memories_[argument.role] = dnnl::memory(argument.layout, engine, DNNL_MEMORY_NONE);
    const size_t position = std::find(graph.inputs, graph.inputs + graph.input_count, argument.tensor) - graph.inputs;
    if (position < graph.input_count) inputs_.emplace_back(argument.role, position);
  }
  memories_[DNNL_ARG_SCRATCHPAD] = dnnl::memory(layer.primitive.scratchpad_desc(), engine);
  primitive_ = dnnl::primitive(layer.primitive);
}

void Step::bind_constants(const Layer& layer, std::optional<std::string_view> saved) {
  const size_t header_bytes = padded(sizeof(dnnl_memory_desc_t));
  const auto wanted_for = [&](const Argument& it) {
    return layer.primitive.query_md(dnnl::query::exec_arg_md, it.role);
  };
  std::vector<Argument> constants;
  size_t total = 0;
  for (const Argument& argument : layer.arguments) {
    if (argument.tensor->is_constant == 0) continue;
    constants.push_back(argument);
    total += header_bytes + padded(wanted_for(argument).get_size());
  }
  constexpr const char* stale = "its weights are laid out for another processor or version of oneDNN";
  if (saved && saved->size() != total) throw std::runtime_error(stale);
  if (!saved) storage_.resize(total / sizeof(Block));
  blob_ = saved.value_or(std::string_view(reinterpret_cast<const char*>(storage_.data()), total));

  // Only `storage_` is ever written.
  char* next = const_cast<char*>(blob_.data());
  for (const Argument& constant : constants) {
    const dnnl::memory::desc wanted = wanted_for(constant);
    dnnl::memory& memory = memories_[constant.role] = dnnl::memory(wanted, engine_, next + header_bytes);
    if (!saved) {
      std::memcpy(next, &wanted.data, sizeof wanted.data);
      dnnl::memory plain(constant.layout, engine_, const_cast<void*>(constant.tensor->data));
      dnnl::reorder(plain, memory).execute(stream_, plain, memory);
      stream_.wait();
    } else if (dnnl_memory_desc_equal(reinterpret_cast<const dnnl_memory_desc_t*>(next), &wanted.data) == 0) {
      throw std::runtime_error(stale);
    }
    next += header_bytes + padded(wanted.get_size());
  }
}

void Step::run(const void* const* inputs, void* const* outputs) {
  for (const auto& [role, position] : inputs_) memories_[role].set_data_handle(const_cast<void*>(inputs[position]));
  memories_[DNNL_ARG_DST].set_data_handle(outputs[0]);
  primitive_.execute(stream_, memories_);
  stream_.wait();
}

}  // namespace onednn
