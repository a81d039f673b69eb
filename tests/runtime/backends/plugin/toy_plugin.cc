#include "runtime/backends/plugin/toy_plugin.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <vector>

namespace plumb::test {
namespace {

/// Works on numbered vectors: first the step's inputs, then constants and results as they turn up.
struct ToyStep {
  struct Instruction {
    std::vector<size_t> operands;  ///< One is negated, and two are added.
    size_t result;
  };
  size_t input_count = 0;
  std::vector<std::vector<float>> vectors;
  std::vector<Instruction> instructions;
  std::vector<size_t> outputs;
};

const char* refusal(void* /*instance*/, const plumb_plugin_node* node) {
  const std::string_view op = node->op;
  if (op != "Unary" && op != "Binary") return "it is no toy";
  const std::string_view kind = node->attributes[0]->text;
  return kind == "neg" || kind == "add" ? nullptr : "it is no toy";
}

const char* compile(void* /*instance*/, const plumb_plugin_graph* graph, void** result) {
  auto* step = new ToyStep{graph->input_count};
  std::map<const plumb_plugin_tensor*, size_t> numbers;
  const auto number_of = [&](const plumb_plugin_tensor* tensor) {
    const auto [entry, is_new] = numbers.emplace(tensor, numbers.size());
    if (!is_new) return entry->second;
    std::vector<float>& vector = step->vectors.emplace_back(tensor->type.shape[0]);
    if (tensor->is_constant != 0) std::copy_n(static_cast<const float*>(tensor->data), vector.size(), vector.begin());
    return entry->second;
  };
  std::for_each_n(graph->inputs, graph->input_count, number_of);
  std::for_each_n(graph->nodes, graph->node_count, [&](const plumb_plugin_node* node) {
    std::vector<size_t> operands(node->input_count);
    std::transform(node->inputs, node->inputs + node->input_count, operands.begin(), number_of);
    step->instructions.push_back({operands, number_of(node->outputs[0])});
  });
  for (size_t i = 0; i < graph->output_count; ++i) step->outputs.push_back(numbers.at(graph->outputs[i]));
  *result = step;
  return nullptr;
}

const char* run(void* compiled, const void* const* inputs, void* const* outputs) {
  ToyStep& step = *static_cast<ToyStep*>(compiled);
  std::vector<std::vector<float>>& vectors = step.vectors;
  for (size_t i = 0; i < step.input_count; ++i)
    std::copy_n(static_cast<const float*>(inputs[i]), vectors[i].size(), vectors[i].begin());
  for (const auto& [operands, result] : step.instructions) {
    for (size_t i = 0; i < vectors[result].size(); ++i) {
      const float first = vectors[operands[0]][i];
      vectors[result][i] = operands.size() == 1 ? -first : first + vectors[operands[1]][i];
    }
  }
  for (size_t i = 0; i < step.outputs.size(); ++i)
    std::copy(vectors[step.outputs[i]].begin(), vectors[step.outputs[i]].end(), static_cast<float*>(outputs[i]));
  return nullptr;
}

const char* infer_repeat(const plumb_plugin_node* node, plumb_plugin_type* outputs) {
  outputs[0] = node->inputs[0]->type;
  if (outputs[0].rank != 1) return "it takes a vector";
  if (outputs[0].shape[0] >= 0) outputs[0].shape[0] *= node->attributes[0]->ints[0];
  return nullptr;
}

const char* run_repeat(const plumb_plugin_node* node, void* const* outputs) {
  const int64_t count = node->inputs[0]->type.shape[0];
  for (int64_t i = 0; i < node->outputs[0]->type.shape[0]; ++i)
    static_cast<float*>(outputs[0])[i] = static_cast<const float*>(node->inputs[0]->data)[i % count];
  return nullptr;
}

}  // namespace

plumb_plugin_backend toy_backend() {
  return {.size = sizeof(plumb_plugin_backend),
          .name = "toy",
          .device_name = [](int32_t index) { return index < 2 ? "toy device" : nullptr; },
          .create = [](const plumb_plugin_options*, void**) -> const char* { return nullptr; },
          .destroy = [](void*) {},
          .refusal = refusal,
          .compile = compile,
          .run = run,
          .release = [](void* step) { delete static_cast<ToyStep*>(step); }};
}

plumb_plugin_operator toy_operator() { return {sizeof(plumb_plugin_operator), "toy.Repeat", infer_repeat, run_repeat}; }

}  // namespace plumb::test
