#include "plumb/generator.h"

#include "runtime/graph/decoder.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/cache.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/reshape.h"
#include "runtime/session/c/handles.h"
#include "runtime/session/model_access.h"
#include "runtime/session/samples.h"
#include "support/allocation_count.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

constexpr int64_t vocabulary = 4;
using Tokens = std::vector<int64_t>;

/// Each token votes for the one after it in the vocabulary, and the logits are the shares of the votes so far.
Model voting_model() {
  Graph step;
  Builder builder(step);
  for (const Shape& shape : {Shape{1, unknown_dim}, Shape(), Shape{unknown_dim}}) step.add_input({DType::Int64, shape});
  step.add_input({DType::Float32, Shape{0}});
  step.add_input({DType::Int64, Shape()});
  const ValueId keys = step.add_input({DType::Float32, Shape{1, unknown_dim, vocabulary, 16}});
  const ValueId values = step.add_input({DType::Float32, Shape{1, 1, unknown_dim, 16}});
  const Tensor table = Tensor::from<float>({4, 4}, {0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 1, 0, 0, 0});
  const ValueId rows = builder.add(Gather{0}, {builder.constant(table), step.inputs()[Decoder::Tokens]});
  const ValueId votes = builder.add(Unsqueeze{}, {rows, builder.ints({0})});
  const ValueId length = builder.add(CacheUpdate{}, {keys, values, votes, votes, step.inputs()[Decoder::Position]});
  const ValueId shares = builder.add(CachedAttention{0, vocabulary}, {keys, values, votes, length});
  step.add_output(
      builder.add(Gather{1}, {builder.add(Squeeze{}, {shares, builder.ints({0})}), step.inputs()[Decoder::Rows]}));
  step.add_output(length);
  Network network = dense_network(table);
  network.decoder = std::make_shared<Decoder>(Decoder{.step = std::make_shared<Graph>(std::move(step))});
  return make_model(std::move(network));
}

TEST(Generator, GeneratesUntilItIsTold) {
  Generator generator(voting_model());
  const std::span<const float> logits = generator.feed(Tokens{0, 0, 0, 2});
  EXPECT_EQ(std::vector(logits.begin(), logits.end()), (std::vector<float>{0, 0.75, 0, 0.25}));
  EXPECT_EQ(generator.generate({}, 9, Tokens{2}), (Tokens{1, 1, 1, 1, 2}));
  generator.reset();
  EXPECT_EQ(generator.generate(Tokens{2}, 9, {}, {}, [](int64_t) { return false; }), Tokens{3});
  EXPECT_EQ(generator.next({.suppressed = {0}}), 3);
}

TEST(Generator, APenaltyFallsOnTokensOfTheSequence) {
  Generator generator(voting_model());
  generator.feed(Tokens{0, 0, 1});
  EXPECT_EQ(generator.next({.repetition_penalty = 3}), 2);
}

TEST(Generator, ADecodeStepAllocatesNothing) {
  for (const Precision precision : {Precision::Float32, Precision::Float16}) {
    Generator generator(voting_model(), {.threads = 2}, {600, precision});
    const Sampling sampling{.temperature = 1, .top_p = 0.9};
    generator.generate(Tokens(20, 1), 3, {}, sampling);
    const int64_t before = allocations;
    for (int i = 0; i < 500; ++i) generator.next(sampling);
    EXPECT_EQ(allocations - before, 0);
  }
}

TEST(Generator, CHasTheSameCalls) {
  const plumb_model model{voting_model()};
  plumb_generator* generator = nullptr;
  ASSERT_EQ(plumb_generator_create(&model, nullptr, &generator, nullptr), PLUMB_OK);
  const int64_t prompt[] = {2, 2, 0, 9};
  const float* logits = nullptr;
  size_t count = 0;
  EXPECT_NE(plumb_generator_feed(generator, prompt, 4, &logits, &count, nullptr), PLUMB_OK);
  EXPECT_EQ(plumb_generator_feed(generator, prompt, 3, nullptr, nullptr, nullptr), PLUMB_OK);
  EXPECT_EQ(plumb_generator_truncate(generator, 1, nullptr), PLUMB_OK);
  EXPECT_EQ(plumb_generator_feed(generator, prompt + 2, 1, &logits, &count, nullptr), PLUMB_OK);
  EXPECT_EQ(std::vector(logits, logits + count), (std::vector<float>{0, 0.5, 0, 0.5}));
  int64_t token = -1;
  EXPECT_EQ(plumb_generator_next(generator, nullptr, &token, nullptr), PLUMB_OK);
  EXPECT_EQ(token, 1);
  EXPECT_EQ(plumb_generator_reset(generator, nullptr), PLUMB_OK);
  EXPECT_NE(plumb_generator_next(generator, nullptr, &token, nullptr), PLUMB_OK);
  plumb_generator_free(generator);
}

}  // namespace
}  // namespace plumb::test
