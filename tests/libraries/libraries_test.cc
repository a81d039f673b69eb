#include <gtest/gtest.h>

#include <cstdio>
#include <numeric>

#include "plumb/plumb.h"

namespace plumb {
namespace {

const std::string example = "examples/fashion/fashion_cnn.onnx";

std::vector<float> probabilities(const Model& model) {
  std::vector<float> ramp(size_t{28} * 28);
  for (size_t i = 0; i < ramp.size(); ++i) ramp[i] = static_cast<float>(i % 29) / 29;
  const Tensor output = Session(model).run({Tensor::from<float>({1, 1, 28, 28}, ramp)}).front();
  return {output.values<float>().begin(), output.values<float>().end()};
}

// This program links both libraries, so the session is one library's and the first model is the other's.
TEST(SharedLibraries, AModelFromTheCompilerLibraryRunsInTheRuntimeLibrary) {
  const std::string artifact = testing::TempDir() + "shared_libraries_" + std::to_string(getpid()) + ".plumb";
  compile({example}, artifact);
  const std::vector<float> from_source = probabilities(load_model(example));
  EXPECT_EQ(from_source, probabilities(Model::open(artifact)));
  EXPECT_NEAR(std::accumulate(from_source.begin(), from_source.end(), 0.0), 1, 1e-5);
  std::remove(artifact.c_str());
}

TEST(SharedLibraries, ErrorsAreCaughtAcrossThem) {
  EXPECT_THROW(Model::open(example), Error);
  EXPECT_THROW(load_model("no such file"), Error);
  EXPECT_EQ(version(), PLUMB_VERSION);
}

}  // namespace
}  // namespace plumb
