#include "plumb/devices.h"
#include "runtime/session/samples.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

using Names = std::vector<std::string>;

testing::AssertionResult refuses(const SessionOptions& options, const std::string& message) {
  return fails_with([&] { Session(arithmetic_model(), options); }, message);
}

Names warnings_of(SessionOptions options) {
  Names warnings;
  options.on_warning = [&](const std::string& message) { warnings.push_back(message); };
  Session session(arithmetic_model(), options);
  for (int run = 0; run < 2; ++run) session.run({row(1, 2), row(3, 5)});
  return warnings;
}

TEST(Backends, AreListedInAnyLetterCaseAndEndWithTheCpu) {
  Session session(arithmetic_model(), {.backends = {"Reference", "REFERENCE"}});
  EXPECT_EQ(session.backends(), (Names{"reference", "cpu"}));
  session.run({row(1, 2), row(3, 5)});
  EXPECT_EQ(session.placement().nodes_by_backend, (std::map<std::string, int64_t>{{"reference", 3}}));
  EXPECT_TRUE(session.placement().fallbacks.empty());
  EXPECT_EQ(Session(arithmetic_model(), {.backends = {"reference"}, .allow_fallback = false}).backends(),
            Names{"reference"});
}

TEST(Backends, AnUnknownNameGetsTheNearestOne) {
  EXPECT_TRUE(refuses({.backends = {"cpu", "Vulcan"}}, "unknown backend 'Vulcan'; did you mean 'vulkan'?"));
  EXPECT_TRUE(refuses({.backends = {"open_cl"}}, "did you mean 'opencl'?"));
  EXPECT_TRUE(refuses({.backends = {}}, "list of backends is empty"));
}

TEST(Backends, AnAbsentOneIsSkippedWithOneWarning) {
  EXPECT_EQ(warnings_of({}), Names{});
  for (const BackendInfo& backend : devices()) {
    EXPECT_EQ(backend.available, backend.reason.empty());
    EXPECT_EQ(backend.available, !backend.devices.empty());
    if (backend.available) continue;
    EXPECT_EQ(warnings_of({.backends = {backend.name, backend.name, "cpu"}, .device = 1}),
              Names{"backend '" + backend.name + "' is skipped: " + backend.reason});
    EXPECT_TRUE(refuses({.backends = {backend.name}}, "none of the listed backends is available"));
  }
}

TEST(Options, AreReportedAsTheyApply) {
  const Session session(arithmetic_model(), {.threads = 3, .isa = "Scalar"});
  EXPECT_EQ(session.threads(), 3);
  EXPECT_EQ(session.isa(), "scalar");
  EXPECT_GE(Session(arithmetic_model()).threads(), 1);
  EXPECT_EQ(warnings_of({.isa = "scalar", .precision = Precision::Float16}),
            Names{"precision fp16 has no effect on backend 'cpu', which keeps fp32"});
}

TEST(Options, WrongOnesAreRefused) {
  EXPECT_TRUE(refuses({.threads = -1}, "number of threads is -1"));
  EXPECT_TRUE(refuses({.threads = 1'000'000}, "must be from 1 to"));
  EXPECT_TRUE(refuses({.isa = "mmx"}, "mmx"));
  EXPECT_TRUE(refuses({.device = 1}, "backend 'cpu' has no device 1"));
}

TEST(Options, WhatTheWarningCallbackThrowsReachesTheCaller) {
  const SessionOptions strict{.precision = Precision::Float16,
                              .on_warning = [](const std::string& message) { throw std::domain_error(message); }};
  EXPECT_THROW(Session(arithmetic_model(), strict), std::domain_error);
}

}  // namespace
}  // namespace plumb::test
