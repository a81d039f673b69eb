#include <cmath>

#include "runtime/artifact/hash.h"
#include "runtime/artifact/samples.h"
#include "runtime/core/format.h"
#include "runtime/core/limits.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/elementwise.h"
#include "support/networks.h"
#include "support/scratch_folder.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

const Constant& first_constant(const Network& network) {
  return *network.graph->constant(static_cast<ValueId>(network.graph->inputs().size()));
}

TEST(RoundTrip, KeepsTheInterfaceAndHowTheModelWasMade) {
  const Network written = elaborate_network();
  const Network read = network_in(bytes_of(written));
  EXPECT_EQ(read.name, written.name);
  EXPECT_EQ(read.signature, written.signature);
  EXPECT_EQ(read.fixed_initializers, written.fixed_initializers);
  EXPECT_EQ(read.interface_changes, written.interface_changes);
  EXPECT_EQ(read.provenance, written.provenance);
  ASSERT_EQ(read.defaults.size(), 1U);
  EXPECT_TRUE(tensors_match(read.defaults[0]->tensor(), written.defaults[0]->tensor(), 0));
}

TEST(RoundTrip, KeepsNodesTypesAndSourceNames) {
  const Network written = elaborate_network();
  const Network read = network_in(bytes_of(written));
  ASSERT_EQ(read.graph->node_count(), written.graph->node_count());
  for (NodeId id = 0; id < read.graph->node_count(); ++id) {
    const Node& got = read.graph->node(id);
    const Node& want = written.graph->node(id);
    EXPECT_EQ(to_string(got.op), to_string(want.op));
    EXPECT_EQ(got.origin, want.origin);
    EXPECT_EQ(read.graph->type(got.outputs[0]), written.graph->type(want.outputs[0]));
    EXPECT_EQ(read.graph->value(got.outputs[0]).sources, written.graph->value(want.outputs[0]).sources);
  }
  EXPECT_TRUE(std::signbit(read.graph->node(1).op.as<Unary>()->alpha));
}

TEST(RoundTrip, ComputesTheSame) {
  const Network written = elaborate_network();
  const Network read = network_in(bytes_of(written));
  Rng rng(2);
  for (const bool condition : {false, true}) {
    const std::vector<Tensor> inputs = {random_tensor(rng, {3, 4, 4, 2}), Tensor::scalar(condition),
                                        random_tensor(rng, {2, 1}, DType::Int8), random_tensor(rng, {2})};
    const std::vector<Tensor> got = interpret(*read.graph, inputs);
    const std::vector<Tensor> want = interpret(*written.graph, inputs);
    ASSERT_EQ(got.size(), want.size());
    for (size_t i = 0; i < got.size(); ++i) EXPECT_TRUE(tensors_match(got[i], want[i], 0)) << "output " << i;
  }
}

TEST(RoundTrip, KeepsConstantsOfEveryTypeSmallAndLarge) {
  Rng rng(3);
  Graph graph;
  for (int dtype = 0; dtype < dtype_count; ++dtype) {
    for (const int64_t size : {1, 32, 33, 256, 257}) {
      graph.add_output(graph.add_constant(random_tensor(rng, {size}, static_cast<DType>(dtype), 0, 1)));
    }
  }
  const std::vector<Tensor> got = interpret(*network_in(bytes_of(network_around(graph))).graph, {});
  const std::vector<Tensor> want = interpret(graph, {});
  for (size_t i = 0; i < want.size(); ++i) EXPECT_TRUE(tensors_match(got.at(i), want[i], 0));
}

TEST(RoundTrip, BytesAreReproducible) {
  const Network network = elaborate_network();
  const FileBytes bytes = bytes_of(network);
  EXPECT_EQ(bytes, bytes_of(elaborate_network()));
  EXPECT_EQ(bytes, bytes_of(network_in(bytes)));
  const ScratchFolder folder;
  write_artifact({&network, 1}, folder.path("a.plumb"));
  EXPECT_EQ(folder.read("a.plumb"), std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
}

TEST(RoundTrip, NestingIsBoundedAtTheStatedLimit) {
  const Network deepest = network_in(bytes_of(network_around(*nested_ifs(limits::nesting))));
  const std::vector<Tensor> inputs = {Tensor::scalar(true), Tensor::from<float>({2}, {1, -2})};
  EXPECT_TRUE(tensors_match(interpret(*deepest.graph, inputs)[0], Tensor::from<float>({2}, {-1, 2}), 0));
  EXPECT_TRUE(fails_with([] { bytes_of(network_around(*nested_ifs(limits::nesting + 1))); }, "past the limit of 32"));
}

TEST(Weights, StayPackedAndAreUsedFromTheMapping) {
  Rng rng(4);
  const Tensor weights = random_tensor(rng, {7, 19});
  const Network written = dense_network(weights);
  const ScratchFolder folder;
  write_artifact({&written, 1}, folder.path("a.plumb"));
  SharedBytes file = map_file(folder.path("a.plumb"));
  const Network read = ArtifactReader(file).network("");
  const Constant& stored = first_constant(read);
  EXPECT_EQ(stored.packing(), Packing::MatrixPanels);
  const ptrdiff_t offset = stored.storage().bytes() - file.bytes.data();
  EXPECT_TRUE(0 < offset && offset < std::ssize(file.bytes) && offset % 64 == 0) << offset;
  file = {};
  EXPECT_TRUE(tensors_match(stored.tensor(), weights, 0));
}

TEST(Weights, IdenticalOnesAreStoredOnce) {
  Rng rng(5);
  const Tensor weights = random_tensor(rng, {64, 64});
  Graph graph;
  for (const Tensor& twin : {weights, weights.clone(), weights.reshaped({4096})}) {
    graph.add_output(graph.add_constant(twin));
  }
  const FileBytes bytes = bytes_of(network_around(graph));
  EXPECT_LT(bytes.size(), weights.byte_size() + 2048);
  EXPECT_TRUE(tensors_match(interpret(*network_in(bytes).graph, {})[2], weights.reshaped({4096}), 0));

  const std::vector<Network> twins = {dense_network(weights, "a"), dense_network(weights, "b")};
  EXPECT_LT(artifact_bytes(twins).size(), weights.byte_size() + 4096);
}

TEST(SeveralModels, ArePickedByName) {
  Rng rng(6);
  const Tensor weights = random_tensor(rng, {4, 5});
  const std::vector<Network> networks = {dense_network(random_tensor(rng, {2, 3}), "zebra"),
                                         dense_network(weights, "ant")};
  const FileBytes bytes = artifact_bytes(networks);
  const ArtifactReader reader({bytes, nullptr});
  EXPECT_EQ(reader.names(), (std::vector<std::string>{"zebra", "ant"}));
  EXPECT_TRUE(tensors_match(first_constant(reader.network("ant")).tensor(), weights, 0));
  EXPECT_TRUE(fails_with([&] { reader.network(""); }, "holds the models 'zebra', 'ant'; pick one"));
  EXPECT_TRUE(fails_with([&] { reader.network("bee"); }, "no model named 'bee', only 'zebra', 'ant'"));
}

TEST(Writing, AFailureLeavesTheOldFile) {
  const ScratchFolder folder;
  const std::string path = folder.write("a.plumb", "old");
  std::vector<Network> networks = {elaborate_network(), elaborate_network()};
  EXPECT_TRUE(fails_with([&] { write_artifact(networks, path); }, "two models are named"));
  networks[1].name = "other";
  networks[1].signature.outputs[0].dtype = DType::Int8;
  EXPECT_TRUE(fails_with([&] { write_artifact(networks, path); }, "output 'y0' is declared as int8"));
  EXPECT_EQ(folder.read("a.plumb"), "old");
  EXPECT_EQ(folder.names(), std::vector<std::string>{"a.plumb"});
}

TEST(Hashes, AreThoseOfXxh3) {
  // The published values for empty input.
  EXPECT_EQ(hash_bytes({}), 0x2D06800538D394C2U);
  EXPECT_EQ(fingerprint({}), "xxh3-128:99aa06d3014798d86001c324468d497f");
}

}  // namespace
}  // namespace plumb::test
