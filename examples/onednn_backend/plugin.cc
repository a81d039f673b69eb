// The functions that Plumb calls.

#include <omp.h>

#include <string>

#include "step.h"

namespace onednn {
namespace {

struct Instance {
  int threads;
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
};

struct CompiledStep {
  int threads;
  Step step;
};

/// Runs `action` on that many of oneDNN's threads, and turns an exception into the text that Plumb takes.
template <class Action>
const char* guarded(int threads, const Action& action) {
  thread_local std::string reason;
  const int threads_before = omp_get_max_threads();
  omp_set_num_threads(threads);
  const char* result = nullptr;
  try {
    action();
  } catch (const std::exception& error) {
    reason = error.what();
    result = reason.c_str();
  }
  omp_set_num_threads(threads_before);
  return result;
}

const char* device_name(int32_t index) {
  static const std::string name = "CPU through oneDNN " + std::to_string(dnnl::version()->major) + "." +
                                  std::to_string(dnnl::version()->minor) + "." + std::to_string(dnnl::version()->patch);
  return index == 0 ? name.c_str() : nullptr;
}

const char* create(const plumb_plugin_options* options, void** instance) {
  return guarded(options->threads, [&] { *instance = new Instance{options->threads}; });
}

void destroy(void* instance) { delete static_cast<Instance*>(instance); }

/// Asks oneDNN itself, so that whatever is claimed compiles.
const char* why_not(void* instance, const plumb_plugin_node* node, const plumb_plugin_node* activation) {
  const Instance& self = *static_cast<Instance*>(instance);
  return guarded(self.threads, [&] { describe_layer(self.engine, *node, activation); });
}

const char* refusal(void* instance, const plumb_plugin_node* node) { return why_not(instance, node, nullptr); }

/// A step is one node, and the activation after it if nothing else reads what lies between them.
size_t step_size(void* instance, const plumb_plugin_node* const* nodes, size_t count) {
  const plumb_plugin_tensor* between = nodes[0]->outputs[0];
  const bool is_chain = count > 1 && nodes[1]->inputs[0] == between && between->readers == 1;
  return is_chain && why_not(instance, nodes[0], nodes[1]) == nullptr ? 2 : 1;
}

const char* make_step(void* instance, const plumb_plugin_graph* graph, std::optional<std::string_view> saved,
                      void** step) {
  const Instance& self = *static_cast<Instance*>(instance);
  return guarded(self.threads, [&] { *step = new CompiledStep{self.threads, Step(self.engine, *graph, saved)}; });
}

const char* compile(void* instance, const plumb_plugin_graph* graph, void** step) {
  return make_step(instance, graph, std::nullopt, step);
}

const char* load(void* instance, const plumb_plugin_graph* graph, const void* blob, size_t size, void** step) {
  return make_step(instance, graph, std::string_view(static_cast<const char*>(blob), size), step);
}

const char* save(void* step, const void** blob, size_t* size) {
  const std::string_view bytes = static_cast<CompiledStep*>(step)->step.blob();
  *blob = bytes.data();
  *size = bytes.size();
  return nullptr;
}

const char* run(void* step, const void* const* inputs, void* const* outputs) {
  CompiledStep& self = *static_cast<CompiledStep*>(step);
  return guarded(self.threads, [&] { self.step.run(inputs, outputs); });
}

void release(void* step) { delete static_cast<CompiledStep*>(step); }

constexpr plumb_plugin_backend backend = {.size = sizeof(plumb_plugin_backend),
                                          .name = "onednn",
                                          .has_float16 = 0,
                                          .absence = nullptr,
                                          .device_name = device_name,
                                          .create = create,
                                          .destroy = destroy,
                                          .refusal = refusal,
                                          .step_size = step_size,
                                          .compile = compile,
                                          .run = run,
                                          .release = release,
                                          .save = save,
                                          .load = load};
constexpr const plumb_plugin_backend* backends[] = {&backend};
constexpr plumb_plugin plugin = {sizeof(plumb_plugin), PLUMB_PLUGIN_ABI_VERSION, 1, backends, 0, nullptr};

}  // namespace
}  // namespace onednn

const plumb_plugin* plumb_plugin_entry(uint32_t /*abi_version*/) { return &onednn::plugin; }
