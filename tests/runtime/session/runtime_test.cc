#include "plumb/runtime.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <thread>

#include "plumb/devices.h"
#include "plumb/error.h"
#include "runtime/session/model_access.h"
#include "runtime/session/samples.h"
#include "support/random_graph.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

int64_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), std::filesystem::directory_iterator());
}

/// With enough work for several threads.
RandomCase large_case(uint64_t seed) {
  return random_case(seed, {.family = GraphFamily::Images, .blocks = 2, .elements = 60'000});
}

Model model_of(const RandomCase& sample) { return make_model(network_around(Graph(*sample.graph))); }

TEST(SharedRuntime, ItsSessionsUseOnePool) {
  const RandomCase sample = large_case(1);
  const Runtime runtime(3);
  Session first(model_of(sample), {.runtime = runtime});
  const int64_t at_first = thread_count();
  first.run(sample.inputs);
  const int64_t with_workers = thread_count();
  EXPECT_GT(with_workers, at_first);
  Session second(model_of(sample), {.runtime = runtime});
  EXPECT_TRUE(tensors_match(second.run(sample.inputs).back(), sample.expected.back()));
  EXPECT_EQ(second.threads(), 3);
  EXPECT_LE(thread_count(), with_workers);
}

TEST(SharedRuntime, ThreadsMakeRunAndDropItsSessionsAtOnce) {
  for (const BackendInfo& backend : devices()) {
    if (!backend.available || backend.name == "reference") continue;
    const Runtime runtime(2);
    const auto work = [&](uint64_t seed) {
      const RandomCase sample = large_case(seed);
      for (int round = 0; round < 3; ++round) {
        Session session(model_of(sample), {.backends = {backend.name}, .runtime = runtime});
        for (int run = 0; run < 3; ++run)
          EXPECT_TRUE(tensors_match(session.run(sample.inputs).back(), sample.expected.back())) << backend.name;
      }
    };
    const std::jthread one(work, 1);
    const std::jthread other(work, 2);
  }
}

TEST(SharedRuntime, WeightsOutliveTheSessionThatUploadedThem) {
  for (const BackendInfo& backend : devices()) {
    if (!backend.available || backend.name == "reference") continue;
    const RandomCase sample = large_case(3);
    const Model model = model_of(sample);
    std::optional<Session> second;
    {
      const SessionOptions options = {.backends = {backend.name}, .runtime = Runtime()};
      Session first(model, options);
      first.run(sample.inputs);
      second.emplace(model, options).run(sample.inputs);
    }
    EXPECT_TRUE(tensors_match(second->run(sample.inputs).back(), sample.expected.back())) << backend.name;
  }
}

TEST(SharedRuntime, ALayerCallbackMayRunAnotherOfItsSessions) {
  const Runtime runtime;
  Session outer(arithmetic_model(), {.runtime = runtime});
  Session inner(running_sum(), {.runtime = runtime});
  float last = 0;
  outer.run_layers({row(1, 2), row(3, 4)},
                   {.after = [&](const Layer&) { last = inner.run({row(1, 0)})[0].values<float>()[0]; }});
  EXPECT_GT(last, 10);
}

TEST(Cancel, EndsTheRunInProgressAndLeavesTheVariables) {
  for (const char* backend : {"cpu", "reference"}) {
    Session session(running_sum(), {.backends = {backend}});
    session.cancel();
    session.run({row(1, 0)});
    try {
      session.run_layers({row(100, 0)},
                         {.before = [&](const Layer&) { std::thread([&] { session.cancel(); }).join(); }});
      ADD_FAILURE() << "the run went on";
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::Cancelled);
    }
    EXPECT_EQ(session.run({row(0, 0)})[0].values<float>()[0], 11);
  }
}

}  // namespace
}  // namespace plumb::test
