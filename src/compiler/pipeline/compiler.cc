#include "plumb/compiler.h"

#include <algorithm>

#include "compiler/compress/compress.h"
#include "compiler/decoders/decoder.h"
#include "compiler/exporters/encodings.h"
#include "compiler/passes/optimize.h"
#include "compiler/pipeline/backend_blobs.h"
#include "compiler/pipeline/fixed_shapes.h"
#include "compiler/pipeline/paths.h"
#include "compiler/pipeline/read_models.h"
#include "compiler/pipeline/source.h"
#include "compiler/pipeline/transform.h"
#include "compiler/quantize/source_names.h"
#include "plumb/version.h"
#include "runtime/artifact/writer.h"
#include "runtime/core/check.h"
#include "runtime/platform/atomic_file.h"
#include "runtime/platform/overwrite_guard.h"
#include "runtime/session/edge.h"
#include "runtime/session/inputs.h"
#include "runtime/session/model_access.h"
#include "runtime/session/self_test.h"

namespace plumb {
namespace {

/// In a program that links both shared libraries, the first one's `Session` runs this library's graphs, so both must
/// agree on their layout. `version` comes from that first one too.
void expect_one_release() {
  if (version() != PLUMB_VERSION) {
    fail(ErrorCode::Unsupported,
         "libplumb is {}, but libplumb_compiler is {}; link only libplumb_compiler, which holds both", version(),
         PLUMB_VERSION);
  }
}

Network read_network(const ModelFile& file, const LoadOptions& options) {
  Network network = supported_network(read_model(file, options));
  check_shape_names(options.input_shapes, network.signature.inputs);
  return network;
}

Network optimized(Network network) {
  network.graph = std::make_shared<const Graph>(optimize(*network.graph));
  network.decoder = find_decoder(network);
  return network;
}

/// An artifact's networks have been through the passes already.
Network ready_to_run(const ModelFile& file, Network network) {
  if (!file.is_artifact()) return optimized(std::move(network));
  if (!network.decoder) network.decoder = find_decoder(network);
  return network;
}

ModelInfo describe(const Network& network, std::map<std::string, int64_t> operator_counts,
                   std::vector<UnsupportedNode> unsupported, const BackendBlobs& blobs) {
  ModelInfo info = {network.name,           network.signature,         std::move(operator_counts),
                    std::move(unsupported), network.interface_changes, network.provenance};
  for (const BackendBlob& blob : blobs) info.backend_blobs[blob.backend] = std::ssize(blob.content.bytes);
  return info;
}

void check_shapes_are_used(const InputShapes& shapes, const std::vector<ModelInfo>& models) {
  std::vector<TensorInfo> inputs;
  for (const ModelInfo& model : models) {
    inputs.insert(inputs.end(), model.signature.inputs.begin(), model.signature.inputs.end());
  }
  check_shape_names(shapes, inputs);
}

/// As `guarded`, but an `AccuracyError` keeps its type.
template <class Action>
decltype(auto) guarded_compilation(std::string_view file, const Action& action) {
  try {
    return action();
  } catch (const AccuracyError&) {
    throw;
  } catch (const std::exception&) {
    rethrow_as_error(file);
  }
}

bool is_onnx_path(const std::string& path) { return extension_of(path) == ".onnx"; }

/// What one `compile` has made so far.
struct Compilation {
  std::vector<Network> networks;
  std::vector<BackendBlobs> blobs;                   ///< For each network.
  std::vector<std::optional<WeightReport>> weights;  ///< Likewise.
  std::string encodings;
  std::set<std::string> stripped;
};

std::vector<ModelInfo> describe(const Compilation& made) {
  std::vector<ModelInfo> models;
  for (size_t i = 0; i < made.networks.size(); ++i) {
    models.push_back(describe(made.networks[i], count_operators(*made.networks[i].graph), {}, made.blobs[i]));
    models.back().weights = made.weights[i];
  }
  return models;
}

/// An artifact's self-test holds only for the graph and the shapes that it was made with.
void drop_stale_self_test(Network& network, const CompileOptions& options) {
  if (network.self_test.empty()) return;
  const std::vector<TensorInfo>& declared = network.signature.inputs;
  const std::vector<Tensor> stored = self_test_inputs(network.self_test);
  const auto fits = [](const TensorInfo& input, const Tensor& value) { return shape_fits(input, value.shape()); };
  if (!transforms(options) && !options.weights &&
      std::equal(declared.begin(), declared.end(), stored.begin(), stored.end(), fits))
    return;
  network.self_test = {};
  if (options.self_test_inputs) return;
  warn(options, format("model '{}' changes, so its self-test is left out; add --self-test to renew it", network.name));
}

std::string encodings_path(const CompileOptions& options) { return options.int8 ? options.int8->encodings_path : ""; }

/// Before the long work. Writing checks again, for the files that have been read since.
void check_destinations(const std::string& output, const CompileOptions& options) {
  OverwriteGuard::check_writable(output);
  const std::string encodings = encodings_path(options);
  if (encodings.empty()) return;
  if (is_same_place(encodings, output))
    fail(ErrorCode::InvalidArgument, "'{}' cannot hold both the model and its encodings", output);
  const AtomicFile trial(encodings);
}

void add_networks(const ModelSource& source, const std::string& output, const CompileOptions& options,
                  const quantize::Workers& workers, Compilation& made) {
  ModelFile file(source, options.load.mmap);
  // New hashes would hide any damage to the sections that are copied.
  if (file.is_artifact()) file.artifact().check_weights();
  std::vector<Imported> models = read_models(file, options.load);
  file.free_content();
  check_destinations(output, options);
  for (Imported& imported : models) {
    Network network = supported_network(std::move(imported));
    made.blobs.push_back(surviving_blobs(file, network.name, options));
    drop_stale_self_test(network, options);
    if (transforms(options)) network = transform(std::move(network), options, workers, made.stripped);
    if (!encodings_path(options).empty()) made.encodings = aimet_encodings(*network.graph);
    if (!is_onnx_path(output)) {
      if (options.int8) network.graph = std::make_shared<const Graph>(with_names_on_quantized(*network.graph));
      network = transforms(options) ? optimized(std::move(network)) : ready_to_run(file, std::move(network));
    }
    made.weights.push_back(options.weights ? std::optional(compress_weights(network, *options.weights)) : std::nullopt);
    made.networks.push_back(std::move(network));
  }
}

void write_output(Compilation& made, const std::string& output, const CompileOptions& options) {
  std::vector<Network>& networks = made.networks;
  if (!is_onnx_path(output)) {
    if (options.qdq) fail(ErrorCode::InvalidArgument, "--qdq is for an .onnx output; a .plumb file needs no QDQ");
    for (size_t i = 0; i < networks.size(); ++i) {
      if (options.self_test_inputs) add_self_test(networks[i], options.self_test_inputs(networks[i].signature));
      add_backend_blobs(networks[i], options, made.blobs[i]);
    }
    return write_artifact(networks, output, made.blobs);
  }
  if (networks.size() != 1) {
    fail(ErrorCode::InvalidArgument, "an ONNX file holds one model, not {}; pick one, or write a .plumb file",
         networks.size());
  }
  if (options.self_test_inputs) fail(ErrorCode::InvalidArgument, "only a .plumb file can hold a self-test");
  if (!options.backends.empty())
    fail(ErrorCode::InvalidArgument, "only a .plumb file can hold what a backend compiles");
  made.blobs[0].clear();
  write_file(output, onnx_bytes(networks[0], options));
}

}  // namespace

std::string detect_format(const ModelSource& source) {
  return guarded(source.path,
                 [&] { return std::string(is_artifact_file(source) ? "plumb" : ModelFile(source).format()); });
}

void check_weights_are_used(const std::vector<ModelSource>& sources, const LoadOptions& options) {
  const auto is_caffe = [](const ModelSource& source) { return detect_format(source) == "caffe"; };
  if (!options.weights.empty() && std::ranges::none_of(sources, is_caffe))
    fail(ErrorCode::InvalidArgument, "--weights is for a Caffe .prototxt; other models hold their own");
}

Network load_unoptimized(const ModelSource& source, const LoadOptions& options) {
  return guarded(source.path, [&] { return read_network(ModelFile(source, options.mmap), options); });
}

Model optimized_model(Network network) {
  return guarded([&] { return make_model(optimized(std::move(network))); });
}

Model load_source(const ModelSource& source, const LoadOptions& options) {
  expect_one_release();
  check_weights_are_used({source}, options);
  return guarded(source.path, [&] {
    ModelFile file(source, options.mmap);
    Network network = read_network(file, options);
    file.free_content();
    return make_model(ready_to_run(file, std::move(network)), stored_blobs(file, options.model_name));
  });
}

Model load_model(const std::string& path, const LoadOptions& options) { return load_source(path, options); }

Model load_model_from_bytes(std::span<const std::byte> bytes, const LoadOptions& options) {
  return load_source(bytes, options);
}

FileInfo inspect(const std::string& path, const LoadOptions& options) { return inspect_source(path, options); }

FileInfo inspect_source(const ModelSource& source, const LoadOptions& options) {
  check_weights_are_used({source}, options);
  return guarded(source.path, [&] {
    const ModelFile file(source, options.mmap);
    FileInfo info{std::string(file.format()), {}};
    for (Imported& model : read_models(file, options)) {
      if (file.is_artifact()) model.operator_counts = count_operators(*model.network.graph);
      info.models.push_back(describe(model.network, std::move(model.operator_counts), std::move(model.unsupported),
                                     stored_blobs(file, model.network.name)));
    }
    check_shapes_are_used(options.input_shapes, info.models);
    return info;
  });
}

FileInfo compile(const std::vector<std::string>& sources, const std::string& output, const CompileOptions& options) {
  return compile_with_workers({sources.begin(), sources.end()}, output, options, nullptr);
}

FileInfo compile_with_workers(const std::vector<ModelSource>& sources, const std::string& output,
                              const CompileOptions& options, const quantize::Workers& workers) {
  expect_one_release();
  return guarded_compilation({}, [&] {
    const OverwriteGuard guard;
    for (const std::string& plugin : options.load.plugins) OverwriteGuard::protect(plugin);
    check_weights_are_used(sources, options.load);
    if (options.weights && (options.int8 || is_onnx_path(output)))
      fail(ErrorCode::InvalidArgument, "--weight-format needs a .plumb output, and does not go with --int8");
    Compilation made;
    for (const ModelSource& source : sources) {
      guarded_compilation(source.path, [&] { add_networks(source, output, options, workers, made); });
    }
    check_shapes_are_used(options.load.input_shapes, describe(made));
    for (const std::string& word : options.strip_nodes) {
      if (!made.stripped.contains(word))
        fail(ErrorCode::InvalidArgument, "--strip-nodes: no node or operator '{}' touches an input or an output", word);
    }
    std::optional<AtomicFile> encodings;
    if (!encodings_path(options).empty()) encodings.emplace(encodings_path(options));
    write_output(made, output, options);
    if (encodings) {
      encodings->write(made.encodings);
      encodings->commit();
    }
    return FileInfo{is_onnx_path(output) ? "onnx" : "plumb", describe(made)};
  });
}

}  // namespace plumb
