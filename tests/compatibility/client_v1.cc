// A program against the first C++ API. It compiles fashion-v1.plumb into argv[1], classifies the four images on stdin,
// and prints the probabilities. Its initialisers name every option, so none can be renamed or moved.

#include <plumb/plumb.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#define CHECK(condition) check(static_cast<bool>(condition), #condition)

namespace {

using plumb::DType;
using plumb::Tensor;

void check(bool holds, const char* text) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", text);
  std::exit(1);
}

void check_artifacts() {
  const plumb::Artifact samples = plumb::Artifact::open("samples-v1.plumb");
  samples.check_weights();
  CHECK(samples.model_names().size() == 12);
  const plumb::Model quantized = samples.model("signed");
  const plumb::TensorInfo levels{"t0_0", DType::Int8, {{{1}, {3}, {4}, {2}}}, {{{0.05F}, {3}, std::nullopt}}, "levels"};
  CHECK(quantized.signature().inputs[0] == levels);
  CHECK(plumb::with_float_io(quantized).signature().inputs[0].dtype == DType::Float32);
  CHECK(samples.model("overridable").signature().overridable.size() == 2);

  const plumb::Model camera = plumb::Model::open("fashion-int8-v1.plumb");
  CHECK(!camera.interface_changes().empty() && camera.provenance().source_format == "onnx");
  CHECK(camera.provenance().int8->outputs[0].sqnr_db > camera.provenance().int8->min_sqnr_db);
  CHECK(plumb::with_padded_rows(camera, "image", 1, 32).signature().inputs[0].shape->back().size == 32);
  try {
    plumb::Artifact::from_bytes({});
    CHECK(false);
  } catch (const plumb::Error& error) {
    CHECK(error.code() == plumb::ErrorCode::InvalidModel);
  }
}

void check_tensors() {
  const Tensor pair = Tensor::from<int64_t>({1, 2}, {3, 4}).clone().reshaped({2});
  CHECK(pair && pair.rank() == 1 && pair.dim(-1) == 2 && pair.size() == 2 && pair.values<int64_t>()[1] == 4);
  CHECK(pair.byte_size() == 2 * plumb::size_of(pair.dtype()) && plumb::name_of(pair.dtype()) == "int64");
  CHECK(Tensor::scalar(1.0F).shape().empty() && !Tensor() && !Tensor::zeros(DType::Bool, {1}).values<bool>()[0]);
}

[[maybe_unused]] const plumb::CompileOptions every_option{
    .load = {.model_name = "net", .input_shapes = {{"image", {1, 1, 28, 28}}}, .weights = "net.caffemodel"},
    .self_test_inputs = [](const plumb::Signature&) { return plumb::NamedTensors(); },
    .output_nodes = {"conv"},
    .strip_nodes = {"Softmax"},
    .int8 = plumb::Int8Options{.calibration = {.count = 1, .read = [](int64_t) { return plumb::NamedTensors(); }},
                               .method = plumb::CalibrationMethod::Percentile,
                               .percentile = 99.9,
                               .min_sqnr_db = 10,
                               .keep_float = {"conv"},
                               .int8_inputs = true,
                               .int8_outputs = true,
                               .encodings_path = "scales.json",
                               .on_progress = [](int64_t, int64_t) {}},
    .input_formats = {{"image", {plumb::PixelFormat::Nv12, {127}, {128}, plumb::ChannelOrder::Bgr, false}}},
    .on_warning = [](const std::string&) {}};

plumb::Model compiled(const std::string& path) {
  const plumb::FileInfo made = plumb::compile({"fashion-v1.plumb"}, path);
  const plumb::FileInfo read = plumb::inspect(path);
  CHECK(read.format == "plumb" && read.models[0].name == "fashion_cnn" && read.models[0].unsupported.empty());
  CHECK(read.models[0].signature == made.models[0].signature && read.models[0].operator_counts.at("Conv") > 0);
  return plumb::load_model(path);
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 2 && plumb::version() == PLUMB_VERSION);
  check_artifacts();
  check_tensors();

  int events = 0;
  plumb::Session session(compiled(argv[1]),
                         {.backends = {"cpu"},
                          .allow_fallback = false,
                          .threads = 1,
                          .isa = "scalar",
                          .device = 0,
                          .precision = plumb::Precision::Float32,
                          .on_warning = [](const std::string& message) { check(false, message.c_str()); },
                          .pinned_to_cpu = {},
                          .self_test = false,
                          .self_test_record = "",
                          .on_trace = [&](const plumb::TraceEvent& event) { events += event.kind == "layer"; }});
  CHECK(session.backends()[0] == plumb::devices()[0].name && session.threads() == 1 && session.isa() == "scalar");

  Tensor images = Tensor::uninitialized(DType::Float32, {4, 1, 28, 28});
  CHECK(std::fread(images.bytes(), images.byte_size(), 1, stdin) == 1);
  const std::vector<Tensor> inputs = session.model().arrange_inputs({{"image", images}});
  float probabilities[40];
  std::vector<Tensor> outputs = {Tensor::borrow(DType::Float32, {4, 10}, probabilities)};
  session.prepare(inputs);
  session.run_into(inputs, outputs);
  session.reset_variables();
  CHECK(events > 0 && session.placement().nodes_by_backend.at("cpu") > 0 && session.placement().fallbacks.empty());

  int layers = 0;
  const plumb::LayerCallbacks count{.before = nullptr,
                                    .after = [&](const plumb::Layer& layer) { layers += layer.backend == "cpu"; },
                                    .recompute_fused = false};
  for (const auto& again :
       {session.run(inputs), session.run_named({{"image", images}}), session.run_layers(inputs, count)}) {
    CHECK(std::equal(probabilities, probabilities + 40, again[0].values<float>().begin()));
  }
  CHECK(layers > 0);
  for (const float probability : probabilities) std::printf("%.9g\n", probability);
}
