#include <protozero/pbf_writer.hpp>

#include "compiler/pipeline/source.h"
#include "plumb/session.h"
#include "plumb/version.h"
#include "runtime/artifact/hash.h"
#include "runtime/core/describe.h"
#include "runtime/graph/interpreter.h"
#include "support/scratch_folder.h"
#include "support/tensors.h"

namespace plumb::test {
namespace {

const std::string example = "examples/fashion/fashion_cnn.onnx";

using Message = protozero::pbf_writer;

void declare_floats(Message& graph, int field, const std::string& name) {
  Message value(graph, field);
  value.add_string(1, name);
  Message type(value, 2);
  Message(type, 1).add_int32(1, 1);
}

/// An ONNX model of these operators in a row, from "t0" of unknown rank. Node i is named "n<i>".
std::string chain_of(const std::vector<std::string>& operators) {
  std::string bytes;
  Message model(bytes);
  model.add_int64(1, 8);
  Message(model, 8).add_int64(2, 17);
  Message graph(model, 7);
  for (size_t i = 0; i < operators.size(); ++i) {
    Message node(graph, 1);
    node.add_string(1, "t" + std::to_string(i));
    node.add_string(2, "t" + std::to_string(i + 1));
    node.add_string(3, "n" + std::to_string(i));
    node.add_string(4, operators[i]);
  }
  declare_floats(graph, 11, "t0");
  declare_floats(graph, 12, "t" + std::to_string(operators.size()));
  graph.commit();
  return bytes;
}

TEST(Compile, SourceAndArtifactAgreeWithTheUnoptimisedGraph) {
  const ScratchFolder folder;
  compile({example}, folder.path("out.plumb"));
  const Network truth = load_unoptimized(example);
  Rng rng(1);
  const std::vector<Tensor> inputs = {random_tensor(rng, {2, 1, 28, 28}, DType::Float32, 0, 1)};
  const Tensor wanted = interpret(*truth.graph, inputs)[0];
  for (const Model& model : {load_model(example), Model::open(folder.path("out.plumb")), optimized_model(truth)}) {
    EXPECT_EQ(model.name(), "fashion_cnn");
    EXPECT_EQ(describe_tensors(model.signature().inputs), "'image' float32[batch,1,28,28]");
    EXPECT_EQ(model.signature(), truth.signature);
    EXPECT_TRUE(model.interface_changes().empty());
    EXPECT_TRUE(tensors_match(Session(model).run(inputs)[0], wanted));
  }
}

TEST(Compile, RecordsTheSourceButNotWhereItLay) {
  const ScratchFolder folder;
  const std::string source = read_file(example);
  const FileInfo made = compile({example}, folder.path("a.plumb"));
  compile({folder.write("fashion_cnn.onnx", source)}, folder.path("b.plumb"));
  EXPECT_EQ(folder.read("a.plumb"), folder.read("b.plumb"));
  const Provenance wanted{"fashion_cnn.onnx", "onnx", fingerprint(std::as_bytes(std::span(source))), PLUMB_VERSION};
  const ModelInfo stored = inspect(folder.path("a.plumb")).models.at(0);
  EXPECT_EQ(stored.provenance, wanted);
  EXPECT_EQ(stored.operator_counts.at("Conv"), 5);
  EXPECT_EQ(stored.operator_counts, made.models.at(0).operator_counts);
}

TEST(Compile, BundlesSourcesAndArtifactsUnderTheirNames) {
  const ScratchFolder folder;
  const std::string both = folder.path("both.plumb");
  compile({example}, folder.path("one.plumb"));
  compile({folder.write("tiny.v2.onnx", chain_of({"Neg"})), folder.path("one.plumb")}, both);
  EXPECT_EQ(Artifact::open(both).model_names(), (std::vector<std::string>{"tiny.v2", "fashion_cnn"}));
  EXPECT_EQ(inspect(both).models.size(), 2U);
  EXPECT_EQ(inspect(both, {.model_name = "fashion_cnn"}).models.at(0).provenance.source_file, "fashion_cnn.onnx");
  Session tiny(load_model(both, {.model_name = "tiny.v2"}));
  EXPECT_TRUE(tensors_match(tiny.run({Tensor::scalar(2.0F)})[0], Tensor::scalar(-2.0F), 0));
  EXPECT_TRUE(fails_with([&] { load_model(both); }, "pick one by name"));
  EXPECT_TRUE(fails_with([&] { load_model(example, {.model_name = "tiny"}); }, "only 'fashion_cnn'"));
}

TEST(Compile, AFailureLeavesEveryFileAsItWas) {
  const ScratchFolder folder;
  const std::string out = folder.write("out.plumb", "old");
  const std::string source = folder.write("source", chain_of({"Neg"}));
  const std::string cut = folder.write("cut.onnx", read_file(example).substr(0, 100'000));
  EXPECT_TRUE(fails_with([&] { compile({source, cut}, out); }, "cut.onnx': "));
  EXPECT_TRUE(fails_with([&] { compile({source, source}, out); }, "two models are named 'source'"));
  EXPECT_TRUE(fails_with([&] { compile({}, out); }, "at least one model"));
  EXPECT_TRUE(fails_with([&] { compile({source}, folder.path("./source")); }, "would overwrite an input"));
  EXPECT_TRUE(fails_with([&] { compile({cut}, cut); }, "cut.onnx': "));
  EXPECT_EQ(folder.read("out.plumb"), "old");
  EXPECT_EQ(folder.read("source"), chain_of({"Neg"}));
  EXPECT_EQ(folder.names().size(), 3U);
}

TEST(Compile, DoesNotResealDamagedWeights) {
  const ScratchFolder folder;
  compile({example}, folder.path("a.plumb"));
  std::string bytes = folder.read("a.plumb");
  bytes[bytes.size() - 100] ^= 1;
  EXPECT_TRUE(fails_with([&] { compile({folder.write("a.plumb", bytes)}, folder.path("b.plumb")); }, "fails its hash"));
}

TEST(FixedShapes, ChangeTheSignatureAndSaySo) {
  const ScratchFolder folder;
  const std::string out = folder.path("out.plumb");
  compile({example, folder.write("tiny.onnx", chain_of({"Neg"}))}, out,
          {{.input_shapes = {{"image", {3, 1, 28, 28}}, {"t0", {5}}}}});
  const Model model = Model::open(out, "fashion_cnn");
  EXPECT_EQ(model.interface_changes(),
            (std::vector<std::string>{
                "input 'image' is fixed to float32[3,1,28,28]; the source declares float32[batch,1,28,28]",
                "output 'probabilities' is fixed to float32[3,10]; the source declares float32[batch,10]"}));
  EXPECT_EQ(model.provenance().options.at(0).second, "image=[3,1,28,28]");
  EXPECT_EQ(describe_tensors(Model::open(out, "tiny").signature().outputs), "'t1' float32[5]");
  EXPECT_TRUE(fails_with(
      [&] {
        Session(model).run({Tensor::zeros(DType::Float32, {1, 1, 28, 28})});
      },
      "expects float32[3,1,28,28]"));
}

TEST(FixedShapes, MustFitAnInput) {
  const auto refuses = [](const std::string& name, const Shape& shape, const std::string& message) {
    return fails_with([&] { load_model(example, {.input_shapes = {{name, shape}}}); }, message);
  };
  EXPECT_TRUE(refuses("img", {1}, "given for 'img', but the inputs are 'image' float32[batch,1,28,28]"));
  EXPECT_TRUE(refuses("image", {1, 3, 28, 28}, "does not fit input 'image'"));
  EXPECT_TRUE(refuses("image", {1, 28, 28}, "does not fit input 'image'"));
  EXPECT_TRUE(refuses("image", {-1, 1, 28, 28}, "negative extent"));
  EXPECT_TRUE(refuses("image", {int64_t{1} << 40, 1, 28, 28}, "past the limit"));
}

TEST(Unsupported, InspectListsThemAndLoadingNamesThemAllAtOnce) {
  const ScratchFolder folder;
  const std::string path = folder.write("odd.onnx", chain_of({"Foo", "Relu", "Bar", "Foo"}));
  const FileInfo info = inspect(path);
  EXPECT_EQ(info.format, "onnx");
  EXPECT_EQ(info.models.at(0).unsupported.size(), 3U);
  EXPECT_EQ(info.models[0].operator_counts, (std::map<std::string, int64_t>{{"Bar", 1}, {"Foo", 2}, {"Relu", 1}}));
  for (const char* fragment : {"odd.onnx': ", "Foo in nodes 'n0', 'n3'", "Bar in node 'n2'"}) {
    EXPECT_TRUE(fails_with([&] { load_model(path); }, fragment));
    EXPECT_TRUE(fails_with([&] { compile({path}, folder.path("out.plumb")); }, fragment));
  }
}

}  // namespace
}  // namespace plumb::test
