#include "plumb/model.h"

#include <cstdio>
#include <filesystem>
#include <fstream>

#include "runtime/artifact/writer.h"
#include "runtime/core/memory.h"
#include "runtime/session/model_access.h"
#include "runtime/session/samples.h"
#include "support/scratch_folder.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

std::vector<Network> two_networks() {
  return {dense_network(Tensor::from<float>({2, 2}, {1, 2, 3, -4}), "dense"), network_of(arithmetic_model())};
}

testing::AssertionResult is_the_dense_model(const Model& model) {
  return tensors_match(Session(model).run({row(1, 1)})[0], row(4, 0), 0);
}

TEST(Model, OutlivesItsArtifactAndAReplacedFile) {
  const ScratchFolder folder;
  write_artifact(two_networks(), folder.path("two.plumb"));
  EXPECT_EQ(Artifact::open(folder.path("two.plumb")).model_names(), (std::vector<std::string>{"dense", "net"}));
  EXPECT_EQ(Model::open(folder.path("two.plumb"), "net").signature(), arithmetic_model().signature());
  const Model model = Model::open(folder.path("two.plumb"), "dense");
  folder.write("two.plumb", "replaced");
  EXPECT_EQ(model.name(), "dense");
  EXPECT_TRUE(is_the_dense_model(model));
}

TEST(Model, OpensFromAPartOfAnOpenFile) {
  const ScratchFolder folder;
  const std::vector<std::byte> bytes = artifact_bytes(two_networks());
  const std::string content(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  for (const size_t offset : {0, 4, 64, 20'032}) {
    for (const auto open : {Artifact::open_descriptor, Artifact::map_descriptor}) {
      std::FILE* file = std::fopen(folder.write("app.apk", std::string(offset, 'x') + content + "more").c_str(), "rb");
      const int descriptor = fileno(file);
      const Artifact artifact = open(descriptor, offset, bytes.size());
      EXPECT_TRUE(fails_with([&] { open(descriptor, offset, bytes.size() + 5); }, "does not hold"));
      EXPECT_TRUE(fails_with([&] { open(descriptor, UINT64_MAX, 2); }, "does not hold"));
      EXPECT_EQ(std::ftell(file), 0);
      EXPECT_EQ(std::fclose(file), 0);
      EXPECT_TRUE(is_the_dense_model(artifact.model("dense")));
    }
  }
  EXPECT_TRUE(fails_with([] { Artifact::open_descriptor(-1, 0, 0); }, "cannot read 'descriptor -1'"));
}

TEST(Model, OpensFromBytesAtAnyAddress) {
  const std::vector<std::byte> bytes = artifact_bytes(two_networks());
  for (const size_t offset : {0, 1}) {
    const std::shared_ptr<std::byte> memory = allocate(bytes.size() + offset);
    const std::span<std::byte> place(memory.get() + offset, bytes.size());
    std::copy(bytes.begin(), bytes.end(), place.begin());
    const Model owning = Artifact::from_bytes(place, memory).model("dense");
    EXPECT_EQ(memory.use_count() > 1, offset == 0);
    EXPECT_TRUE(is_the_dense_model(owning));
    const Model copied = Artifact::from_bytes(place).model("dense");
    std::fill(place.begin(), place.end(), std::byte{0});
    EXPECT_TRUE(is_the_dense_model(copied));
  }
}

TEST(Model, OwnsItsBytesUnlessMapped) {
  const ScratchFolder folder;
  const std::string path = folder.path("big.plumb");
  // Large enough for huge pages, and for many pieces of the hash.
  constexpr int64_t width = 300'007;
  const std::vector<Network> networks = {
      dense_network(Tensor::from({2, width}, std::vector<float>(2 * width, 1)), "dense")};
  write_artifact(networks, path);
  const Model owning = Model::open(path);
  const Artifact mapped = Artifact::map(path);
  const Tensor wanted = Tensor::from({1, width}, std::vector<float>(width, 3));
  EXPECT_TRUE(tensors_match(Session(mapped.model()).run({row(1, 2)})[0], wanted, 0));

  std::string damaged = folder.read("big.plumb");
  std::fill_n(&damaged[damaged.size() / 2], 4, 'x');
  std::fstream(path, std::ios::in | std::ios::out) << damaged;
  EXPECT_TRUE(fails_with([&] { mapped.check_weights(); }, "weights section fails its hash"));
  EXPECT_TRUE(fails_with([&] { Model::open(path); }, "big.plumb': the file is damaged: its weights"));
  EXPECT_TRUE(fails_with([&] { Artifact::from_bytes(std::as_bytes(std::span(damaged))); }, "its weights"));
  std::filesystem::resize_file(path, 0);
  EXPECT_TRUE(tensors_match(Session(owning).run({row(1, 2)})[0], wanted, 0));
}

TEST(Model, ErrorsNameTheFile) {
  const ScratchFolder folder;
  write_artifact(two_networks(), folder.path("two.plumb"));
  std::string damaged = folder.read("two.plumb");
  damaged.back() ^= 1;
  const Artifact artifact = Artifact::map(folder.write("damaged.plumb", damaged));
  EXPECT_TRUE(fails_with([&] { artifact.check_weights(); }, "damaged.plumb': the file is damaged: its weights"));
  EXPECT_TRUE(fails_with([&] { artifact.model(); }, "damaged.plumb': it holds the models"));
  EXPECT_TRUE(fails_with([&] { Model::open(folder.path("absent")); }, "absent': No such file"));
  EXPECT_TRUE(fails_with([&] { Model::open(folder.write("m.onnx", "\x08\x07")); }, "m.onnx': it is not a .plumb file"));
}

}  // namespace
}  // namespace plumb::test
