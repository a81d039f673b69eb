#include <cmath>
#include <stdexcept>

#include "plumb/error.h"
#include "runtime/artifact/writer.h"
#include "runtime/session/model_access.h"
#include "runtime/session/samples.h"
#include "runtime/session/self_test.h"
#include "support/scratch_folder.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

/// y = -relu(x), by the nodes "rectify" and "negate".
Network named_network() {
  Graph graph;
  const ValueId x = graph.add_input({DType::Float32, Shape{1, 2}});
  const ValueId positive = graph.add_node(Unary{UnaryKind::Relu}, {x}, {{"rectify", "Relu"}}).front();
  const ValueId y = graph.add_node(Unary{UnaryKind::Neg}, {positive}, {{"negate", "Neg"}}).front();
  graph.add_source(x, {"x"});
  graph.add_source(positive, {"positive", {1, 0}});
  graph.add_source(y, {"y"});
  graph.add_output(y);
  return network_around(std::move(graph));
}

Network tested_network() {
  Network network = named_network();
  add_self_test(network, {{network.signature.inputs[0].name, row(-1, 2)}});
  return network;
}

TEST(Layers, CallbacksSeeSourceNamesAndLayout) {
  for (const char* backend : {"cpu", "reference"}) {
    NamedTensors before;
    NamedTensors after;
    const auto keep = [](const std::vector<LayerTensor>& tensors, NamedTensors& kept) {
      for (const LayerTensor& one : tensors) kept[one.name] = one.tensor;
    };
    const LayerCallbacks callbacks = {.before = [&](const Layer& layer) { keep(layer.inputs, before); },
                                      .after = [&](const Layer& layer) { keep(layer.outputs, after); },
                                      .recompute_fused = true};
    const Tensor y =
        Session(make_model(named_network()), {.backends = {backend}}).run_layers({row(-1, 2)}, callbacks)[0];
    EXPECT_TRUE(tensors_match(before.at("x"), row(-1, 2), 0));
    EXPECT_TRUE(tensors_match(after.at("positive"), Tensor::from<float>({2, 1}, {0, 2}), 0));
    EXPECT_TRUE(tensors_match(after.at("y"), y, 0));
  }
}

TEST(Layers, ACallbacksExceptionReachesTheCallerAndSpoilsNothing) {
  Session session(make_model(named_network()), {.backends = {"reference"}});
  int calls = 0;
  const auto refuse = [&](const Layer& /*layer*/) { throw std::out_of_range(std::to_string(++calls)); };
  EXPECT_THROW(session.run_layers({row(1, 2)}, {.before = refuse, .after = refuse}), std::out_of_range);
  EXPECT_EQ(calls, 1);
  EXPECT_TRUE(tensors_match(session.run({row(1, 2)})[0], row(-1, -2), 0));
}

TEST(Pinning, OnlyTheNamedNodeMoves) {
  Session session(make_model(named_network()), {.backends = {"reference"}, .pinned_to_cpu = {"negate"}});
  EXPECT_TRUE(tensors_match(session.run({row(1, 2)})[0], row(-1, -2), 0));
  EXPECT_EQ(session.placement().nodes_by_backend, (std::map<std::string, int64_t>{{"cpu", 1}, {"reference", 1}}));
}

TEST(SelfTest, SurvivesTheArtifact) {
  const Network network = tested_network();
  const Model model = Artifact::from_bytes(artifact_bytes({&network, 1})).model();
  EXPECT_TRUE(tensors_match(network_of(model).self_test.outputs.at(0)->tensor(), row(0, -2), 0));
  EXPECT_EQ(Session(model, {.backends = {"reference"}, .self_test = true}).backends().front(), "reference");
}

TEST(SelfTest, AFailingBackendIsTestedOnceAndPassedOver) {
  const ScratchFolder folder;
  std::vector<std::string> tested;
  std::vector<std::string> warnings;
  const auto run = [&](const SessionOptions& trial) {
    tested.push_back(trial.backends.front());
    return std::vector{trial.backends.front() == "cpu" ? row(0, -2) : row(0, NAN)};
  };
  const SessionOptions options = {.backends = {"CpuRef"},
                                  .on_warning = [&](const std::string& warning) { warnings.push_back(warning); },
                                  .self_test_record = folder.path("record")};
  for (int session = 0; session < 2; ++session)
    EXPECT_EQ(without_failing_backends(tested_network(), options, run).backends, std::vector<std::string>{"cpu"});
  EXPECT_EQ(tested, (std::vector<std::string>{"reference", "cpu"}));
  EXPECT_EQ(warnings.size(), 2U);
}

TEST(SelfTest, ALostDeviceIsAFailure) {
  const auto lose = [](const SessionOptions& trial) {
    if (trial.backends.front() != "cpu") throw Error(ErrorCode::Device, "lost");
    return std::vector{row(0, -2)};
  };
  EXPECT_EQ(without_failing_backends(tested_network(), {.backends = {"reference"}}, lose).backends.front(), "cpu");
  EXPECT_THROW(without_failing_backends(tested_network(), {.backends = {"reference"}, .allow_fallback = false}, lose),
               Error);
}

}  // namespace
}  // namespace plumb::test
