#include "runtime/session/blobs.h"

#include <gtest/gtest.h>

#include "runtime/artifact/reader.h"
#include "runtime/artifact/writer.h"
#include "runtime/backends/reference/reference_backend.h"
#include "support/networks.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

/// Stores a byte for each partition that it compiled, and takes only a blob of one byte.
class Counting final : public Backend {
 public:
  std::string_view name() const override { return "counting"; }
  std::optional<std::string> refusal(const Graph& /*graph*/, const Node& /*node*/) const override { return {}; }
  std::unique_ptr<Program> compile(GraphPtr partition) override {
    made_.push_back(std::byte{7});
    return plain_->compile(std::move(partition));
  }
  bool start_blob() override { return true; }
  std::vector<std::byte> finish_blob() override { return made_; }
  std::optional<std::string> use_blob(const SharedBytes& blob) override {
    given = blob;
    return blob.bytes.size() == 1 ? std::nullopt : std::optional<std::string>("it is stale");
  }

  SharedBytes given;

 private:
  std::unique_ptr<Backend> plain_ = make_reference_backend();
  std::vector<std::byte> made_;
};

BackendChoice counting_choice() {
  BackendChoice choice;
  choice.backends.push_back(std::make_unique<Counting>());
  return choice;
}

const SharedBytes& given_to(const BackendChoice& choice) { return static_cast<Counting&>(*choice.backends[0]).given; }

/// Models "a" and "b", of which only the second has a blob.
std::vector<std::byte> file_with_blob() {
  const Tensor weights = Tensor::zeros(DType::Float32, {4, 16});
  const std::vector<Network> networks = {dense_network(weights, "a"), dense_network(weights, "b")};
  const std::vector<Tensor> inputs = {Tensor::zeros(DType::Float32, {1, 4})};
  std::vector<BackendBlobs> blobs(2);
  if (auto blob = make_blob(networks[1], counting_choice(), inputs, false)) blobs[1].push_back(*blob);
  return artifact_bytes(networks, blobs);
}

TEST(Blobs, ComeBackToTheirBackendAndModel) {
  const ArtifactReader reader({file_with_blob(), nullptr});
  EXPECT_TRUE(reader.blobs("a").empty());
  BackendChoice choice = counting_choice();
  hand_out_blobs(reader.blobs("b"), true, choice);
  EXPECT_TRUE(choice.warnings.empty());
  ASSERT_EQ(given_to(choice).bytes.size(), 1U);
  EXPECT_EQ(given_to(choice).bytes[0], std::byte{7});
  EXPECT_EQ(reinterpret_cast<uintptr_t>(given_to(choice).bytes.data()) % 64, 0U);
}

TEST(Blobs, NeverReachTheBackendUnlessTrusted) {
  const ArtifactReader reader({file_with_blob(), nullptr});
  BackendChoice choice = counting_choice();
  hand_out_blobs(reader.blobs("b"), SessionOptions().trusted, choice);
  EXPECT_TRUE(given_to(choice).bytes.empty());
  ASSERT_EQ(choice.warnings.size(), 1U);
  EXPECT_NE(choice.warnings[0].find("--trusted"), std::string::npos);
}

TEST(Blobs, AreOptionalSections) {
  const std::vector<std::byte> file = file_with_blob();
  const artifact::Container container(file);
  ASSERT_EQ(container.table().size(), 3U);
  EXPECT_EQ(container.table()[2].flags, 0U);
}

TEST(Blobs, ADamagedOneIsAWarningAndNeverReachesTheBackend) {
  std::vector<std::byte> file = file_with_blob();
  file.back() = std::byte{8};
  const ArtifactReader reader({file, nullptr});
  BackendChoice choice = counting_choice();
  hand_out_blobs(reader.blobs("b"), true, choice);
  ASSERT_EQ(choice.warnings.size(), 1U);
  EXPECT_NE(choice.warnings[0].find("it is damaged"), std::string::npos);
  EXPECT_TRUE(given_to(choice).bytes.empty());
  EXPECT_TRUE(fails_with([&] { reader.check_weights(); }, "section for a backend fails its hash"));
}

TEST(Blobs, OneThatIsTurnedDownIsAWarningAndAnothersIsPassedOver) {
  const std::vector<std::byte> two(2);
  BackendChoice choice = counting_choice();
  hand_out_blobs({{"other", {two, nullptr}}, {"counting", {two, nullptr}}}, true, choice);
  ASSERT_EQ(choice.warnings.size(), 1U);
  EXPECT_NE(choice.warnings[0].find("it is stale; `plumb compile -b counting`"), std::string::npos);
}

}  // namespace
}  // namespace plumb::test
