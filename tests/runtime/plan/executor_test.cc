#include "runtime/plan/executor.h"

#include "runtime/backends/cpu/cpu_backend.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/selection.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

using Tensors = std::vector<Tensor>;

Type any_vector() { return Type::of_rank(DType::Float32, 1); }
Type single(DType dtype) { return {dtype, Shape{}}; }
Tensor floats(const std::vector<float>& values) { return Tensor::from({std::ssize(values)}, values); }

class Execution : public testing::Test {
 protected:
  /// Made when first used, of the graph as it is then.
  Executor& executor() {
    if (!executor_) {
      std::vector<std::unique_ptr<Backend>> backends;
      backends.push_back(make_cpu_backend({.threads = 1}));
      executor_.emplace(std::make_shared<Graph>(graph_), std::move(backends));
      outputs_.resize(graph_.outputs().size());
    }
    return *executor_;
  }

  /// Runs into the outputs of the run before.
  const Tensors& run(const Tensors& inputs) {
    Executor& ready = executor();
    ready.run(inputs, outputs_);
    return outputs_;
  }

  testing::AssertionResult runs_as_interpreted(const Tensors& inputs) {
    Tensors expected = interpret(graph_, inputs);
    for (Tensor& tensor : expected) tensor = tensor.clone();
    run(inputs);
    for (size_t i = 0; i < expected.size(); ++i) {
      if (auto same = tensors_match(outputs_[i], expected[i], 1e-6); !same) return same << " in output " << i;
    }
    return testing::AssertionSuccess();
  }

  int64_t nodes_run() { return executor().placement().nodes_by_backend["cpu"]; }

  /// (condition, x) -> relu(x) or concat(-x, x), of different sizes.
  ValueId branch(ValueId condition, ValueId x) {
    auto positive = std::make_shared<Graph>();
    positive->add_output(Builder(*positive).unary(UnaryKind::Relu, positive->add_input(any_vector())));
    auto doubled = std::make_shared<Graph>();
    const ValueId input = doubled->add_input(any_vector());
    doubled->add_output(Builder(*doubled).concat({Builder(*doubled).unary(UnaryKind::Neg, input), input}, 0));
    return add_.add(If{positive, doubled}, {condition, x});
  }

  /// The elements of `x` that are not zero.
  ValueId compress(ValueId x) { return add_.add(Gather{}, {x, add_.reshape(add_.add(NonZero{}, {x}), {-1})}); }

  Graph graph_;
  Builder add_{graph_};
  Tensors outputs_;

 private:
  std::optional<Executor> executor_;
};

TEST_F(Execution, ShapeArithmeticIsFoldedIntoThePlan) {
  const ValueId x = graph_.add_input(Type::of_rank(DType::Float32, 2));
  const ValueId turned = add_.concat({add_.shape_of(x, 1), add_.shape_of(x, 0, 1)}, 0);
  graph_.add_output(add_.add(Reshape{}, {x, turned}));
  Rng rng(1);
  for (const Shape& shape : {Shape{2, 3}, Shape{5, 1}, Shape{2, 3}}) {
    EXPECT_TRUE(runs_as_interpreted({random_tensor(rng, shape)}));
    EXPECT_EQ(nodes_run(), 1);
  }
  EXPECT_EQ(executor().plans_made(), 2);
}

TEST_F(Execution, AnInputThatIsAShapeKeysThePlanByItsValue) {
  const ValueId limit = graph_.add_input(single(DType::Int32));
  graph_.add_output(add_.add(Range{}, {add_.scalar(DType::Int32, 0), limit, add_.scalar(DType::Int32, 1)}));
  for (const int32_t count : {3, 2000, 0, 3, 2000}) EXPECT_TRUE(runs_as_interpreted({Tensor::scalar(count)}));
  EXPECT_EQ(executor().plans_made(), 3);
}

TEST_F(Execution, AnIfOnAShapeRunsOnlyItsBranch) {
  const ValueId x = graph_.add_input(any_vector());
  graph_.add_output(branch(add_.binary(BinaryKind::Greater, add_.shape_of(x), add_.ints({2})), x));
  EXPECT_TRUE(tensors_match(run({floats({1, -2, 3})})[0], floats({1, 0, 3}), 0));
  EXPECT_EQ(nodes_run(), 1);
  EXPECT_TRUE(tensors_match(run({floats({4})})[0], floats({-4, 4}), 0));
  EXPECT_EQ(executor().cached_plans(), 2);
}

TEST_F(Execution, AnIfOnTheDataFollowsEachRun) {
  const ValueId x = graph_.add_input(any_vector());
  const ValueId sum = add_.add(Reduce{ReduceKind::Sum, false}, {x});
  graph_.add_output(
      add_.unary(UnaryKind::Exp, branch(add_.binary(BinaryKind::Less, sum, add_.scalar(DType::Float32, 0)), x)));
  for (const float first : {1.0F, -5.0F, 2.0F, -6.0F}) EXPECT_TRUE(runs_as_interpreted({floats({first, 1})}));
  EXPECT_EQ(executor().plans_made(), 3);
}

TEST_F(Execution, ABranchThatIsNotTakenMayBeInvalid) {
  auto same = std::make_shared<Graph>();
  same->add_output(same->add_input(any_vector()));
  auto pairs = std::make_shared<Graph>();
  pairs->add_output(Builder(*pairs).reshape(pairs->add_input(any_vector()), {-1, 2}));
  const ValueId condition = graph_.add_input(single(DType::Bool));
  graph_.add_output(add_.add(If{same, pairs}, {condition, graph_.add_input(any_vector())}));
  EXPECT_TRUE(runs_as_interpreted({Tensor::scalar(true), floats({1, 2, 3})}));
  EXPECT_TRUE(fails_with([&] { run({Tensor::scalar(false), floats({1, 2, 3})}); }, "Reshape"));
  EXPECT_TRUE(runs_as_interpreted({Tensor::scalar(false), floats({1, 2, 3, 4})}));
}

TEST_F(Execution, SizesMayDependOnTheDataTwiceOver) {
  const ValueId x = graph_.add_input(any_vector());
  const ValueId some = compress(x);
  const ValueId fewer = compress(add_.unary(UnaryKind::Relu, some));
  graph_.add_output(add_.concat({fewer, x}, 0));
  graph_.add_output(add_.add(Reduce{ReduceKind::Sum, false}, {fewer}));
  graph_.add_output(some);
  graph_.add_output(x);
  Rng rng(2);
  for (int round = 0; round < 200; ++round) {
    std::vector<float> values(random_int(rng, 0, 12));
    for (float& value : values) value = static_cast<float>(random_int(rng, -1, 1));
    ASSERT_TRUE(runs_as_interpreted({floats(values)})) << "round " << round;
    ASSERT_LE(executor().cached_plans(), 16);
  }
}

TEST_F(Execution, ALoopCarriesAGrowingValueAndStacksSlices) {
  auto body = std::make_shared<Graph>();
  Builder inside(*body);
  const ValueId iteration = body->add_input(single(DType::Int64));
  body->add_input(single(DType::Bool));
  const ValueId carried = body->add_input(any_vector());
  const ValueId limit = body->add_input(single(DType::Float32));
  const ValueId grown = inside.concat({carried, inside.reshape(inside.cast(iteration, DType::Float32), {1})}, 0);
  const ValueId sum = inside.add(Reduce{ReduceKind::Sum, false}, {grown});
  for (const ValueId output : {inside.binary(BinaryKind::Less, sum, limit), grown, sum}) body->add_output(output);

  const ValueIds inputs = {graph_.add_input(single(DType::Int64)), add_.constant(Tensor::scalar(true)),
                           graph_.add_input(any_vector()), graph_.add_input(single(DType::Float32))};
  for (const ValueId output : graph_.add_node(Loop{body, 1}, inputs))
    graph_.add_output(add_.unary(UnaryKind::Abs, output));
  const auto arguments = [](int64_t trips, float most) {
    return Tensors{Tensor::scalar(trips), floats({1}), Tensor::scalar(most)};
  };
  EXPECT_TRUE(tensors_match(run(arguments(100, 6))[1], floats({1, 2, 4, 7}), 0));
  EXPECT_TRUE(runs_as_interpreted(arguments(0, 6)));
  // More shapes in one run than the cache may hold.
  EXPECT_TRUE(runs_as_interpreted(arguments(400, 1e9F)));
  EXPECT_LE(executor().cached_plans(), 256);
  EXPECT_TRUE(runs_as_interpreted(arguments(2, 6)));
}

TEST_F(Execution, ALoopOverSlicesNeedsFewPlans) {
  constexpr int64_t turns = 300;
  auto body = std::make_shared<Graph>();
  Builder inside(*body);
  const ValueId first = inside.reshape(body->add_input(single(DType::Int64)), {1});
  const ValueId condition = body->add_input(single(DType::Bool));
  const ValueId all = body->add_input(any_vector());
  const ValueId previous = body->add_input(Type::of_rank(DType::Int64, 1));
  const ValueId end = inside.binary(BinaryKind::Add, first, inside.ints({1}));
  const ValueId row = inside.add(Slice{}, {inside.reshape(all, {turns, -1}), first, end});
  // `end` passes from one segment to the next, and then to the next turn.
  for (const ValueId output : {condition, all, end, inside.unary(UnaryKind::Neg, row), previous})
    body->add_output(output);
  const ValueIds inputs = {add_.constant(Tensor::scalar(turns)), no_value, graph_.add_input(any_vector()),
                           add_.ints({-1})};
  for (const ValueId output : graph_.add_node(Loop{body, 2}, inputs)) graph_.add_output(output);

  Rng rng(1);
  for (int round = 0; round < 2; ++round) EXPECT_TRUE(runs_as_interpreted({random_tensor(rng, {turns * 5})}));
  EXPECT_LT(executor().plans_made(), 30);
}

TEST_F(Execution, ALaterSegmentReadsAnInputInPlaceAndLetsGoOfIt) {
  const ValueId x = graph_.add_input(any_vector());
  const ValueId picks = add_.reshape(add_.add(NonZero{}, {graph_.add_input(any_vector())}), {-1});
  graph_.add_output(add_.add(Gather{}, {add_.reshape(x, {-1, 2}), picks}));

  // A copy at the end of the first segment would miss what is written while NonZero runs.
  struct Writer : Observer {
    void after_step(const StepView& step) override {
      if (step.info().kernel == "host") (*elements)[2] = 7;
    }
    std::shared_ptr<std::vector<float>> elements = std::make_shared<std::vector<float>>(4000);
  } writer;
  Executor& ready = executor();
  ready.run(Tensors{Tensor::borrow(DType::Float32, {4000}, writer.elements->data(), writer.elements), floats({0, 1})},
            outputs_, &writer);
  EXPECT_TRUE(tensors_match(outputs_[0], floats({7, 0}).reshaped({1, 2}), 0));
  EXPECT_EQ(writer.elements.use_count(), 1);
}

TEST_F(Execution, TensorsMayHaveRankZeroOrNoElements) {
  const ValueId x = graph_.add_input({DType::Float32, std::nullopt});
  const ValueId doubled = add_.binary(BinaryKind::Add, x, x);
  graph_.add_output(doubled);
  graph_.add_output(add_.add(Reduce{ReduceKind::Prod, false}, {doubled}));
  graph_.add_output(add_.concat({add_.reshape(doubled, {-1}), add_.constant(floats({7}))}, 0));
  Rng rng(3);
  for (const Shape& shape : {Shape{}, Shape{0}, Shape{1}, Shape{2, 0, 3}, Shape{}, Shape{2, 2}}) {
    EXPECT_TRUE(runs_as_interpreted({random_tensor(rng, shape)}));
  }
}

TEST_F(Execution, OutputsThatAreInputsConstantsOrRepeatedAreCopiesOfTheirOwn) {
  const ValueId x = graph_.add_input(any_vector());
  const ValueId constant = add_.constant(floats({5, 6}));
  const ValueId negated = add_.unary(UnaryKind::Neg, x);
  for (const ValueId output : {x, constant, negated, negated, x, constant}) graph_.add_output(output);
  const Tensors inputs = {floats({1, 2})};
  for (int round = 0; round < 2; ++round) {
    ASSERT_TRUE(runs_as_interpreted(inputs));
    for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i].values<float>()[0] = static_cast<float>(100 + i);
    for (size_t i = 0; i < outputs_.size(); ++i) EXPECT_EQ(outputs_[i].values<float>()[0], 100 + i);
    EXPECT_TRUE(tensors_match(inputs[0], floats({1, 2}), 0));
    EXPECT_TRUE(tensors_match(graph_.constant(constant)->tensor(), floats({5, 6}), 0));
  }
}

TEST_F(Execution, KeepsOutputsThatFitAndSeparatesOnesThatOverlap) {
  const ValueId x = graph_.add_input(any_vector());
  graph_.add_output(add_.unary(UnaryKind::Neg, x));
  graph_.add_output(add_.unary(UnaryKind::Relu, x));
  executor();
  const Tensor mine = floats({0, 0});
  outputs_ = {mine, mine};
  EXPECT_TRUE(runs_as_interpreted({floats({1, -2})}));
  EXPECT_EQ(outputs_[0].bytes(), mine.bytes());
}

TEST_F(Execution, StateMayBeFedBackFromTheTensorsThatTheRunWrites) {
  const ValueId a = graph_.add_input(any_vector());
  const ValueId b = graph_.add_input(any_vector());
  graph_.add_output(b);
  graph_.add_output(add_.binary(BinaryKind::Add, add_.slice(a, 0, -1, INT64_MIN, -1), b));
  run({floats({1, 2, 3}), floats({4, 0, 1})});
  for (int round = 0; round < 5; ++round) ASSERT_TRUE(runs_as_interpreted(Tensors(outputs_)));
}

TEST_F(Execution, OneListMayServeAsBothInputsAndOutputs) {
  const ValueId a = graph_.add_input(any_vector());
  const ValueId b = graph_.add_input(any_vector());
  graph_.add_output(b);
  graph_.add_output(add_.binary(BinaryKind::Add, a, b));
  Tensors fibonacci = {floats({0}), floats({1})};
  for (int round = 0; round < 10; ++round) executor().run(fibonacci, fibonacci);
  EXPECT_TRUE(tensors_match(fibonacci[0], floats({55}), 0));
  EXPECT_TRUE(tensors_match(fibonacci[1], floats({89}), 0));
}

TEST_F(Execution, StateSurvivesBeingFedBackThroughSeveralSegments) {
  const ValueId state = graph_.add_input(any_vector());
  graph_.add_output(add_.binary(BinaryKind::Add, state, add_.add(Reduce{ReduceKind::Sum}, {compress(state)})));
  run({floats({1, 0, -1, 2})});
  for (int round = 0; round < 4; ++round) ASSERT_TRUE(runs_as_interpreted(Tensors(outputs_)));
}

TEST_F(Execution, AThousandShapesLeaveFewPlansAndTheUsualOneAmongThem) {
  const ValueId x = graph_.add_input(any_vector());
  const ValueId hidden = add_.unary(UnaryKind::Exp, x);
  graph_.add_output(add_.binary(BinaryKind::Div, hidden, add_.add(Reduce{}, {hidden})));
  Rng rng(4);
  const Tensors usual = {random_tensor(rng, {2000})};
  run(usual);
  const size_t arena = executor().arena_bytes();
  for (int64_t length = 1; length <= 1000; ++length) {
    ASSERT_TRUE(runs_as_interpreted({random_tensor(rng, {length})}));
    if (length % 10 == 0) run(usual);
    ASSERT_LE(executor().cached_plans(), 16);
  }
  EXPECT_EQ(executor().plans_made(), 1001);
  EXPECT_EQ(executor().arena_bytes(), arena);
}

TEST_F(Execution, PreparingSparesTheFirstRunItsPlanning) {
  graph_.add_output(add_.unary(UnaryKind::Neg, graph_.add_input(any_vector())));
  executor().prepare(Tensors{floats({0, 0})});
  EXPECT_EQ(executor().plans_made(), 1);
  EXPECT_TRUE(runs_as_interpreted({floats({1, 2})}));
  EXPECT_EQ(executor().plans_made(), 1);
}

TEST_F(Execution, RefusesMissingInputsAndGoesOnAfterAnError) {
  const ValueId x = graph_.add_input(any_vector());
  graph_.add_output(add_.add(Gather{}, {x, graph_.add_input(single(DType::Int64))}));
  EXPECT_TRUE(fails_with([&] { run({floats({1})}); }, "takes 2 inputs"));
  EXPECT_TRUE(fails_with([&] { run({floats({1}), Tensor()}); }, "takes 2 inputs"));
  EXPECT_TRUE(fails_with([&] { run({floats({1, 2}), Tensor::scalar(int64_t{2})}); }, "index 2"));
  EXPECT_TRUE(runs_as_interpreted({floats({1, 2}), Tensor::scalar(int64_t{1})}));
}

}  // namespace
}  // namespace plumb::test
