#include "plumb/session.h"

#include <thread>

#include "runtime/graph/interpreter.h"
#include "runtime/plan/backend.h"
#include "runtime/session/model_access.h"
#include "runtime/session/samples.h"
#include "runtime/session/session_access.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

TEST(Session, RunsByPositionAndByName) {
  Session session(arithmetic_model());
  for (const std::vector<Tensor>& outputs :
       {session.run({row(1, 2), row(3, 5)}), session.run_named({{"a", row(3, 5)}, {"b", row(1, 2)}})}) {
    ASSERT_EQ(outputs.size(), 2U);
    EXPECT_TRUE(tensors_match(outputs[0], row(20, 300), 0));
    EXPECT_TRUE(tensors_match(outputs[1], row(4, 7), 0));
  }
}

TEST(Session, AnOverrideLastsForOneRun) {
  Session session(arithmetic_model());
  const Tensor scale = Tensor::from<float>({2}, {-1, 2});
  const Tensor overridden = session.run_named({{"a", row(3, 5)}, {"b", row(1, 2)}, {"scale", scale}})[0];
  EXPECT_TRUE(tensors_match(session.run({row(1, 2), row(3, 5)})[0], row(20, 300), 0));
  EXPECT_TRUE(tensors_match(session.run({row(1, 2), row(3, 5), Tensor()})[0], row(20, 300), 0));
  EXPECT_TRUE(tensors_match(overridden, row(-2, 6), 0));
}

TEST(Session, DoesNotKeepTheCallersInputs) {
  Session session(arithmetic_model());
  const auto memory = std::make_shared<std::vector<float>>(2, 1.0F);
  session.run({Tensor::borrow(DType::Float32, {1, 2}, memory->data(), memory), row(3, 5)});
  EXPECT_EQ(memory.use_count(), 1);
}

TEST(Session, OneSymbolMayStandForDifferentSizes) {
  const Tensor sum = Session(arithmetic_model()).run({row(1, 2), Tensor::zeros(DType::Float32, {2, 2})})[1];
  EXPECT_TRUE(tensors_match(sum, Tensor::from<float>({2, 2}, {1, 2, 1, 2}), 0));
}

TEST(Session, WritesIntoTheCallersMemory) {
  Session session(arithmetic_model());
  std::vector<float> mine(2);
  std::vector<Tensor> outputs = {Tensor::borrow(DType::Float32, {1, 2}, mine.data()), Tensor()};
  const std::vector<Tensor> inputs = {row(1, 2), row(3, 5)};
  session.run_into(inputs, outputs);
  EXPECT_EQ(mine, (std::vector<float>{20, 300}));
  EXPECT_TRUE(tensors_match(outputs[1], row(4, 7), 0));
  EXPECT_TRUE(fails_with([&] { session.run_into(inputs, std::span(outputs).first(1)); }, "gives 2 outputs"));
}

TEST(Session, AWrongInputShowsWhatTheModelExpects) {
  Session session(arithmetic_model());
  const Tensor x = row(1, 2);
  const auto refuses = [&](const NamedTensors& inputs, const std::string& message) {
    return fails_with([&] { session.run_named(inputs); }, message);
  };
  const std::string takes = "the model takes 'b' float32[n,2], 'a' float32[n,2]";
  EXPECT_TRUE(refuses({{"b", x}}, "input 'a' is missing; " + takes));
  EXPECT_TRUE(refuses({{"b", x}, {"A", x}}, "no input named 'A'; " + takes));
  EXPECT_TRUE(refuses({{"b", x}, {"a", x.reshaped({2})}}, "'a' is float32[2], but the model expects float32[n,2]"));
  EXPECT_TRUE(refuses({{"b", x}, {"a", x.reshaped({2, 1})}}, "'a' is float32[2,1], but"));
  EXPECT_TRUE(refuses({{"b", Tensor::zeros(DType::Float64, {1, 2})}, {"a", x}}, "'b' is float64[1,2], but"));
  EXPECT_TRUE(refuses({{"b", x}, {"a", x}, {"scale", x}}, "'scale' is float32[1,2], but the model expects float32[2]"));
  EXPECT_TRUE(refuses({{"b", x}, {"a", x}, {"filter", x}}, "cannot be overridden: it is the weights of a convolution"));
  EXPECT_TRUE(fails_with([&] { session.run({x, x, Tensor(), x}); }, "too many inputs"));
  EXPECT_TRUE(fails_with([&] { session.prepare({}); }, "input 'b' is missing"));
  EXPECT_TRUE(tensors_match(session.run({x, x})[1], row(2, 4), 0));
}

TEST(Session, AnObserverSeesTheSteps) {
  struct Counter final : Observer {
    size_t nodes = 0;
    void after_step(const StepView& step) override { nodes += step.info().nodes.size(); }
  } counter;
  Session session(arithmetic_model());
  const std::vector<Tensor> inputs = {row(1, 2), row(3, 5)};
  std::vector<Tensor> outputs(2);
  run_observed(session, inputs, outputs, counter);
  EXPECT_EQ(counter.nodes, 3U);
  EXPECT_TRUE(tensors_match(outputs[0], row(20, 300), 0));
}

TEST(Session, ManyRunAtOnceOnOneModel) {
  Rng weights_rng(1);
  const Model model = make_model(dense_network(random_tensor(weights_rng, {96, 130})));
  const auto work = [&](int seed) {
    Rng rng(seed);
    for (int opening = 0; opening < 3; ++opening) {
      Session session(model, {.threads = 1 + seed % 2});
      for (int run = 0; run < 5; ++run) {
        const std::vector<Tensor> inputs = {random_tensor(rng, {random_int(rng, 1, 40), 96})};
        EXPECT_TRUE(tensors_match(session.run(inputs)[0], interpret(*network_of(model).graph, inputs)[0]));
      }
    }
  };
  std::vector<std::jthread> threads;
  for (int seed = 0; seed < 8; ++seed) threads.emplace_back(work, seed);
}

}  // namespace
}  // namespace plumb::test
