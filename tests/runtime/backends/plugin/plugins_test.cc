#include "runtime/backends/plugin/plugins.h"

#include "runtime/artifact/reader.h"
#include "runtime/artifact/writer.h"
#include "runtime/backends/plugin/operators.h"
#include "runtime/backends/plugin/toy_plugin.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/custom.h"
#include "support/networks.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

// The layout is the ABI: a member may only be added at the end.
static_assert(sizeof(void*) != 8 ||
              (offsetof(plumb_plugin_tensor, readers) == 156 && offsetof(plumb_plugin_attribute, text) == 48 &&
               offsetof(plumb_plugin_node, attributes) == 64 && offsetof(plumb_plugin_graph, outputs) == 48 &&
               offsetof(plumb_plugin_options, float16) == 16 && offsetof(plumb_plugin_backend, load) == 104 &&
               offsetof(plumb_plugin_operator, run) == 24 && offsetof(plumb_plugin, operators) == 40));

class Plugins : public testing::Test {
 protected:
  plugin::Plugins loaded() const {
    plugin::Plugins plugins;
    plugins.add(&plugin_);
    plugins.add(&plugin_);
    return plugins;
  }
  testing::AssertionResult is_refused(const char* text) const {
    return fails_with([&] { loaded(); }, text);
  }

  /// Repeats a vector three times, as it comes back from an artifact.
  GraphPtr stored_repeat() const {
    const Type type = Type::of_rank(DType::Float32, 1);
    const Operands::Operand operand{&type};
    Custom repeat{.source_op = op_.name,
                  .attributes = {{.name = "times", .integers = {3}}},
                  .kernel = plugin::kernels_of(loaded()).at(op_.name)};
    repeat.declare_outputs(Operands({&operand, 1}), 1);
    Graph graph;
    graph.add_output(graph.add_node(repeat, {graph.add_input(type)})[0]);
    const Network network = network_around(std::move(graph));
    return ArtifactReader({artifact_bytes({&network, 1}), nullptr}).network("").graph;
  }
  Tensor run(const GraphPtr& graph) const {
    const std::vector<Tensor> inputs = {Tensor::from<float>({2}, {1, 2})};
    return interpret(*plugin::with_kernels(graph, plugin::kernels_of(loaded())), inputs)[0];
  }

  plumb_plugin_backend backend_ = toy_backend();
  plumb_plugin_operator op_ = toy_operator();
  const plumb_plugin_backend* backends_[2] = {&backend_, &backend_};
  const plumb_plugin_operator* operators_[1] = {&op_};
  plumb_plugin plugin_ = {sizeof(plumb_plugin), PLUMB_PLUGIN_ABI_VERSION, 1, backends_, 1, operators_};
};

TEST_F(Plugins, MayHaveLongerStructsThanPlumbKnows) {
  struct {
    plumb_plugin_backend known = toy_backend();
    void* from_a_later_version[4] = {};
  } longer;
  longer.known.size = sizeof longer;
  backends_[0] = &longer.known;
  ASSERT_EQ(loaded().backends.size(), 1U);
  EXPECT_EQ(loaded().backends[0].run, backend_.run);
}

TEST_F(Plugins, ThatAreMalformedAreRefused) {
  op_.run = nullptr;
  EXPECT_TRUE(is_refused("operator 'toy.Repeat' lacks"));
  plugin_.backend_count = 2;
  EXPECT_TRUE(is_refused("backend 'toy' is defined twice"));
  backend_.save = [](void*, const void**, size_t*) { return ""; };
  EXPECT_TRUE(is_refused("backend 'toy' lacks `load`"));
  backend_.compile = nullptr;
  EXPECT_TRUE(is_refused("backend 'toy' lacks `compile`"));
  backend_.name = "My NPU";
  EXPECT_TRUE(is_refused("must be up to 32 of a-z"));
  backend_.name = nullptr;
  EXPECT_TRUE(is_refused("has no name"));
  backend_.size = 16;
  EXPECT_TRUE(is_refused("`size` is too small"));
  plugin_.backends = nullptr;
  EXPECT_TRUE(is_refused("does not list"));
  plugin_.abi_version = 2;
  EXPECT_TRUE(is_refused("it has ABI version 2, and this Plumb has 1"));
  EXPECT_TRUE(fails_with([] { plugin::Plugins().add(nullptr); }, "gives nothing for ABI version 1"));
}

TEST_F(Plugins, GiveAStoredOperatorItsKernelBack) {
  const GraphPtr graph = stored_repeat();
  EXPECT_TRUE(tensors_match(run(graph), Tensor::from<float>({6}, {1, 2, 1, 2, 1, 2}), 0));
  plugin_.operator_count = 0;
  EXPECT_TRUE(fails_with([&] { run(graph); }, "'toy.Repeat' needs its plugin; name that library with --plugin"));
}

TEST_F(Plugins, WhoseOperatorMisbehavesGiveErrors) {
  const GraphPtr graph = stored_repeat();
  op_.run = [](const plumb_plugin_node*, void* const*) { return "out of range"; };
  EXPECT_TRUE(fails_with([&] { run(graph); }, "its plugin fails: out of range"));
  op_.infer = [](const plumb_plugin_node*, plumb_plugin_type* outputs) -> const char* {
    outputs[0] = {PLUMB_PLUGIN_FLOAT32, 1, {-1}};
    return nullptr;
  };
  EXPECT_TRUE(fails_with([&] { run(graph); }, "leaves the shape of an output unknown"));
  op_.infer = [](const plumb_plugin_node*, plumb_plugin_type* outputs) -> const char* {
    outputs[0] = {PLUMB_PLUGIN_INT8, 1, {6}};
    return nullptr;
  };
  EXPECT_TRUE(fails_with([&] { run(graph); }, "makes output 0 int8[6], but the model was built on float32[?]"));
  op_.infer = [](const plumb_plugin_node*, plumb_plugin_type*) -> const char* { return nullptr; };
  EXPECT_TRUE(fails_with([&] { run(graph); }, "no valid element type"));
}

TEST(CustomNode, WithDamagedOutputTypesIsRefused) {
  for (const Ints& types : std::vector<Ints>{{}, {0}, {13, 0}, {0, -2}, {0, 2, 5}, {0, 1, -2}}) {
    const Custom op{.output_types = types};
    EXPECT_TRUE(fails_with([&] { op.infer(Operands({})); }, "output"));
  }
}

}  // namespace
}  // namespace plumb::test
