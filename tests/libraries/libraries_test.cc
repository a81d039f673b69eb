#include <gtest/gtest.h>

#include <cstdio>
#include <fstream>
#include <numeric>
#include <sstream>

#include "plumb/c_api.h"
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

std::string content_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

TEST(SharedLibraries, AModelLoadsFromBytesAndOutlivesThem) {
  for (const std::string& path : {example, std::string("tests/compatibility/fashion-v1.plumb")}) {
    std::string bytes = content_of(path);
    const Model model = load_model_from_bytes(std::as_bytes(std::span(bytes)));
    std::fill(bytes.begin(), bytes.end(), 0);
    EXPECT_EQ(probabilities(model), probabilities(load_model(path)));
    EXPECT_THROW(load_model_from_bytes(std::as_bytes(std::span(bytes))), Error);
  }
}

TEST(SharedLibraries, VerifyPassesAModelAndFailsAnother) {
  const std::string artifact = "tests/compatibility/fashion-v1.plumb";
  const Verification same = verify(artifact, {.against = example, .session = {}});
  EXPECT_TRUE(same.ok);
  EXPECT_NE(same.json.find("\"steps\""), std::string::npos);
  const Verification other = verify("tests/compatibility/blob-v1.plumb", {.against = example, .session = {}});
  EXPECT_FALSE(other.ok);
  EXPECT_FALSE(other.interface_changes.empty());
  EXPECT_THROW(verify(artifact, {.inputs = {{"nameless", Tensor::scalar(1.0F)}}}), Error);
}

TEST(SharedLibraries, CQuantisesAndVerifies) {
  constexpr size_t count = 12;
  constexpr size_t pixels = size_t{28} * 28;
  std::vector<float> images(count * pixels);
  for (size_t i = 0; i < images.size(); ++i) images[i] = static_cast<float>(i % 29) / 29;
  const int64_t shape[] = {1, 1, 28, 28};
  plumb_tensor* samples[count];
  for (size_t i = 0; i < count; ++i) {
    ASSERT_EQ(
        plumb_tensor_borrow_read_only(PLUMB_FLOAT32, shape, 4, &images[i * pixels], pixels * 4, &samples[i], nullptr),
        PLUMB_OK);
  }
  const char* name = "image";
  const std::string artifact = testing::TempDir() + "c_int8_" + std::to_string(getpid()) + ".plumb";
  const auto quantise = [&](double floor) {
    return plumb_compile_int8(example.c_str(), artifact.c_str(), &name, 1, samples, count, floor, nullptr, nullptr);
  };
  EXPECT_EQ(quantise(140), PLUMB_INVALID_ARGUMENT);
  ASSERT_EQ(quantise(15), PLUMB_OK);
  EXPECT_LT(content_of(artifact).size(), content_of(example).size() / 2);

  plumb_options* options = nullptr;
  plumb_options_create(&options, nullptr);
  plumb_options_set(options, "backend", "cpu", nullptr);
  plumb_report* report = nullptr;
  ASSERT_EQ(plumb_verify(artifact.c_str(), example.c_str(), &name, samples, 1, options, &report, nullptr), PLUMB_OK);
  EXPECT_EQ(plumb_report_ok(report), 1) << plumb_report_json(report);
  plumb_report_free(report);
  plumb_options_free(options);
  for (plumb_tensor* sample : samples) plumb_tensor_free(sample);
  std::remove(artifact.c_str());
}

TEST(SharedLibraries, ErrorsAreCaughtAcrossThem) {
  EXPECT_THROW(Model::open(example), Error);
  EXPECT_THROW(load_model("no such file"), Error);
  EXPECT_EQ(version(), PLUMB_VERSION);
}

}  // namespace
}  // namespace plumb
