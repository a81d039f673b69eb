#include <cstring>

#include "runtime/backends/plugin/plugin_backend.h"
#include "runtime/backends/plugin/toy_plugin.h"
#include "runtime/backends/reference/reference_backend.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/elementwise.h"
#include "runtime/plan/executor.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

constexpr int64_t length = 5;

/// Neg, Add and Abs, wired at random. The toy refuses Abs, which so cuts the graph into pieces.
GraphPtr tangle(uint64_t seed) {
  Rng rng(seed);
  auto graph = std::make_shared<Graph>();
  ValueIds values = {graph->add_input({DType::Float32, Shape{unknown_dim}})};
  const auto pick = [&] { return values[random_int(rng, 0, std::ssize(values) - 1)]; };
  for (int i = 0; i < 12; ++i) {
    const int64_t kind = random_int(rng, 0, 5);
    const ValueId other = kind == 2 ? graph->add_constant(random_tensor(rng, {length})) : pick();
    const Op unary = Unary{kind == 0 ? UnaryKind::Abs : UnaryKind::Neg};
    values.push_back((kind < 2 ? graph->add_node(unary, {other}) : graph->add_node(Binary{}, {pick(), other}))[0]);
    if (i % 4 == 3) graph->add_output(values.back());
  }
  return graph;
}

/// y = x + addend.
GraphPtr sum_with(float addend) {
  auto graph = std::make_shared<Graph>();
  const ValueId x = graph->add_input({DType::Float32, Shape{length}});
  const ValueId constant = graph->add_constant(Tensor::from<float>({length}, std::vector<float>(length, addend)));
  graph->add_output(graph->add_node(Binary{}, {x, constant}, {{"sum", "Add"}})[0]);
  return graph;
}

void expect_right(const GraphPtr& graph, std::unique_ptr<Backend> backend) {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(std::move(backend));
  backends.push_back(make_reference_backend());
  Executor executor(graph, std::move(backends));
  Rng rng(1);
  const std::vector<Tensor> inputs = {random_tensor(rng, {length})};
  const std::vector<Tensor> wanted = interpret(*graph, inputs);
  std::vector<Tensor> outputs(wanted.size());
  executor.run(inputs, outputs);
  for (size_t i = 0; i < wanted.size(); ++i) EXPECT_TRUE(tensors_match(outputs[i], wanted[i], 0));
  EXPECT_GT(executor.placement().nodes_by_backend["toy"], 0);
}

TEST(PluginBackend, GivesRightResultsHoweverItCutsSteps) {
  plumb_plugin_backend table = toy_backend();
  for (const decltype(table.step_size) step_size : std::initializer_list<decltype(table.step_size)>{
           nullptr, [](void*, const plumb_plugin_node* const*, size_t) -> size_t { return 1; },
           [](void*, const plumb_plugin_node* const*, size_t count) { return (count + 1) / 2; }}) {
    table.step_size = step_size;
    for (uint64_t seed = 0; seed < 50; ++seed) expect_right(tangle(seed), plugin::make_backend(table, {}));
  }
}

TEST(PluginBackend, ListsItsDevicesOrSaysWhyThereAreNone) {
  plumb_plugin_backend table = toy_backend();
  EXPECT_EQ(plugin::absence(table), std::nullopt);
  EXPECT_EQ(plugin::devices(table).size(), 2U);
  table.device_name = [](int32_t) -> const char* { return nullptr; };
  EXPECT_EQ(plugin::absence(table), "its plugin finds no device");
  table.absence = [] { return "no driver"; };
  EXPECT_EQ(plugin::absence(table), "no driver");
}

TEST(PluginBackend, AFailingCallIsAnErrorThatNamesTheStep) {
  plumb_plugin_backend table = toy_backend();
  const auto fails = [&](const char* text) {
    return fails_with([&] { expect_right(sum_with(1), plugin::make_backend(table, {})); }, text);
  };
  table.run = [](void*, const void* const*, void* const*) { return "overheated"; };
  EXPECT_TRUE(fails("backend 'toy' fails to run 'sum': overheated"));
  table.compile = [](void*, const plumb_plugin_graph*, void**) { return "too wide"; };
  EXPECT_TRUE(fails("backend 'toy' fails to compile 'sum': too wide"));
  table.step_size = [](void*, const plumb_plugin_node* const*, size_t count) { return count + 1; };
  EXPECT_TRUE(fails("asks for a step of 2 nodes, of 1"));
  table.create = [](const plumb_plugin_options*, void**) { return "busy"; };
  EXPECT_TRUE(fails("backend 'toy' fails to start: busy"));
}

/// Saves one word for each step, and loads a step only from that word.
plumb_plugin_backend saving_backend() {
  plumb_plugin_backend table = toy_backend();
  table.save = [](void*, const void** blob, size_t* size) -> const char* {
    *blob = "word";
    *size = 4;
    return nullptr;
  };
  table.load = [](void* instance, const plumb_plugin_graph* graph, const void* blob, size_t size, void** step) {
    if (size != 4 || std::memcmp(blob, "word", size) != 0) return "another firmware";
    return toy_backend().compile(instance, graph, step);
  };
  return table;
}

std::vector<std::byte> blob_for(const GraphPtr& graph) {
  const std::unique_ptr<Backend> backend = plugin::make_backend(saving_backend(), {});
  EXPECT_TRUE(backend->start_blob());
  backend->compile(graph);
  return backend->finish_blob();
}

std::vector<std::string> warnings_of_run(const plumb_plugin_backend& table, const GraphPtr& graph,
                                         const std::vector<std::byte>& blob) {
  std::vector<std::string> warnings;
  std::unique_ptr<Backend> backend =
      plugin::make_backend(table, {.on_warning = [&](const std::string& text) { warnings.push_back(text); }});
  if (const std::optional<std::string> fault = backend->use_blob({blob, nullptr})) warnings.push_back(*fault);
  expect_right(graph, std::move(backend));
  return warnings;
}

testing::AssertionResult is_one_about(const std::vector<std::string>& warnings, const char* text) {
  if (warnings.size() == 1 && warnings[0].find(text) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << testing::PrintToString(warnings);
}

TEST(PluginBlob, StandsInForTheCompiler) {
  plumb_plugin_backend table = saving_backend();
  table.compile = [](void*, const plumb_plugin_graph*, void**) { return "this device has no compiler"; };
  EXPECT_TRUE(warnings_of_run(table, sum_with(1), blob_for(sum_with(1))).empty());
}

TEST(PluginBlob, IsNeverUsedForOtherConstantsOrNodes) {
  const std::vector<std::byte> blob = blob_for(sum_with(1));
  EXPECT_TRUE(is_one_about(warnings_of_run(saving_backend(), sum_with(2), blob), "other shapes or options"));
  EXPECT_TRUE(is_one_about(warnings_of_run(saving_backend(), tangle(0), blob), "other shapes or options"));
}

TEST(PluginBlob, AStaleOrMalformedOneIsOneWarning) {
  std::vector<std::byte> blob = blob_for(sum_with(1));
  EXPECT_TRUE(is_one_about(warnings_of_run(toy_backend(), sum_with(1), blob), "loads nothing"));
  blob[64] = std::byte{'c'};
  EXPECT_TRUE(is_one_about(warnings_of_run(saving_backend(), sum_with(1), blob), "another firmware"));
  for (const size_t size : {100, 64}) {
    blob.resize(size);
    EXPECT_TRUE(is_one_about(warnings_of_run(saving_backend(), sum_with(1), blob), "not laid out"));
  }
}

}  // namespace
}  // namespace plumb::test
