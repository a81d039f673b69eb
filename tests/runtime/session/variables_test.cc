#include <gtest/gtest.h>

#include "plumb/error.h"
#include "runtime/session/samples.h"

namespace plumb::test {
namespace {

float add(Session& session, float x) { return session.run({row(x, 0)}).at(0).values<float>()[0]; }

TEST(Variables, LastFromRunToRunUntilAReset) {
  Session session(running_sum());
  const std::vector<Tensor> first = session.run({row(1, 0)});
  EXPECT_EQ(add(session, 2), 11);
  EXPECT_EQ(add(session, 4), 13);
  session.reset_variables();
  EXPECT_EQ(add(session, 8), 10);
  EXPECT_EQ(add(session, 0), 18);
  ASSERT_EQ(first.size(), 1U);
  EXPECT_EQ(first[0].values<float>()[0], 10);
}

TEST(Variables, BelongToOneSession) {
  const Model model = running_sum();
  Session one(model);
  add(one, 5);
  add(one, 5);
  Session other(model);
  EXPECT_EQ(add(other, 0), 10);
}

TEST(Variables, ChangeOnlyInARunThatSucceeds) {
  Session session(running_sum());
  const std::vector inputs{row(1, 1)};
  session.prepare(inputs);
  EXPECT_THROW(session.run({Tensor::scalar(1.0F)}), Error);
  EXPECT_THROW(session.run_into(inputs, {}), Error);
  EXPECT_EQ(add(session, 0), 10);
}

}  // namespace
}  // namespace plumb::test
