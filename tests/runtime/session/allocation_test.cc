#include "plumb/error.h"
#include "runtime/artifact/writer.h"
#include "runtime/graph/size_formula.h"
#include "runtime/session/c/handles.h"
#include "runtime/session/model_access.h"
#include "runtime/session/samples.h"
#include "support/counting_new.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

/// Of runs that alternate between the sets of inputs, once each set has been seen.
int64_t warm_allocations(Session& session, const std::vector<std::vector<Tensor>>& input_sets) {
  std::vector<std::vector<Tensor>> outputs(input_sets.size(),
                                           std::vector<Tensor>(session.model().signature().outputs.size()));
  const auto run_all = [&] {
    const int64_t before = allocations;
    for (size_t i = 0; i < input_sets.size(); ++i) session.run_into(input_sets[i], outputs[i]);
    return allocations - before;
  };
  EXPECT_GT(run_all(), 0);
  return run_all() + run_all();
}

TEST(Allocations, AWarmRunMakesNone) {
  Rng rng(1);
  const Model model = make_model(dense_network(random_tensor(rng, {128, 200})));
  for (const int threads : {1, 2}) {
    Session session(model, {.threads = threads, .on_warning = [](const std::string&) {}});
    EXPECT_EQ(warm_allocations(session, {{random_tensor(rng, {1, 128})}, {random_tensor(rng, {300, 128})}}), 0);
  }
}

TEST(Allocations, NorWithStoredValuesOverriddenOrNot) {
  Session session(arithmetic_model());
  EXPECT_EQ(warm_allocations(session, {{row(1, 2), row(3, 4)}, {row(1, 2), row(3, 4), row(5, 6).reshaped({2})}}), 0);
}

TEST(Allocations, NorToCheckAConditionThatAnArtifactHolds) {
  Rng rng(1);
  Network network = dense_network(random_tensor(rng, {4, 3}));
  const SizeFormula few_rows{{{SizeOperation::Extent}, {SizeOperation::Number, 8}, {SizeOperation::LessEqual}}};
  network.signature.conditions = {{"x.shape[0] <= 8", std::make_shared<SizeFormula>(few_rows)}};
  const std::vector<std::byte> bytes = artifact_bytes({&network, 1});
  Session session(Artifact::from_bytes(bytes).model());
  EXPECT_EQ(warm_allocations(session, {{random_tensor(rng, {1, 4})}, {random_tensor(rng, {8, 4})}}), 0);
  EXPECT_THROW(session.run({random_tensor(rng, {9, 4})}), Error);
}

TEST(Allocations, EachFailureIsAnErrorThatASessionSurvives) {
  const Network network = dense_network(Tensor::from<float>({2, 2}, {1, 2, 3, -4}));
  const std::vector<std::byte> bytes = artifact_bytes({&network, 1});
  const std::vector<Tensor> inputs = {row(1, 1)};
  bool failed = true;
  for (int64_t successes = 0; failed; ++successes) {
    SessionOptions options{.threads = 1};
    std::optional<Session> session;
    failing_allocation = allocations + successes;
    try {
      session.emplace(Artifact::from_bytes(bytes).model(), std::move(options));
      session->run(inputs);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::LimitExceeded) << error.what();
    }
    failed = failing_allocation.exchange(-1) < allocations;
    if (session) {
      ASSERT_TRUE(tensors_match(session->run(inputs)[0], row(4, 0), 0));
    }
  }
}

TEST(Allocations, InCEachFailureIsAStatusAndAWarmRunMakesNone) {
  const plumb_model model{arithmetic_model()};
  plumb_tensor input{row(1, 2)};
  plumb_tensor* const inputs[] = {&input, &input};
  bool failed = true;
  for (int64_t successes = 0; failed; ++successes) {
    plumb_session* session = nullptr;
    plumb_tensor* outputs[2] = {};
    plumb_error* error = nullptr;
    failing_allocation = allocations + successes;
    plumb_status status = plumb_session_create(&model, nullptr, &session, &error);
    if (status == PLUMB_OK) status = plumb_session_run(session, inputs, 2, outputs, 2, &error);
    failed = failing_allocation.exchange(-1) < allocations;
    if (status != PLUMB_OK) {
      EXPECT_TRUE(status == PLUMB_LIMIT_EXCEEDED && !outputs[0] && !outputs[1]) << plumb_error_message(error);
    } else if (!failed) {
      plumb_session_run(session, inputs, 2, outputs, 2, nullptr);
      const int64_t before = allocations;
      EXPECT_EQ(plumb_session_run(session, inputs, 2, outputs, 2, nullptr), PLUMB_OK);
      EXPECT_EQ(allocations, before);
    }
    for (plumb_tensor* output : outputs) plumb_tensor_free(output);
    plumb_session_free(session);
    plumb_error_free(error);
  }
}

}  // namespace
}  // namespace plumb::test
