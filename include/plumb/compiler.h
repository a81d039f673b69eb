#pragma once

// The functions here are in the compiler library. They recognise a file by its content.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "plumb/export.h"
#include "plumb/input_format.h"
#include "plumb/int8.h"
#include "plumb/model.h"
#include "plumb/session.h"
#include "plumb/unsupported.h"
#include "plumb/weights.h"

namespace plumb {

struct LoadOptions {
  /// Picks one model of a file that holds several.
  std::string model_name;
  /// Fixes free dimensions, by input name. This narrows the signature, and `interface_changes` says so.
  /// A model runs on any shapes that fit its signature without it.
  std::map<std::string, Shape> input_shapes;
  /// A Caffe model's .caffemodel, if it is not the one beside the prototxt.
  std::string weights;
  /// Paths of plugin libraries (plumb/plugin.h). The model keeps the custom operators that it takes from them.
  std::vector<std::string> plugins;
  /// Maps the file instead of reading it, as `Artifact::map` does. A source file is mapped only while it is imported.
  bool mmap = false;
  /// By input name, the output that is fed back to it. A session then keeps the pair as a variable, which starts as
  /// zeros.
  std::map<std::string, std::string> states;
};

struct CompileOptions {
  /// Applies to every source. A shape applies to each model that has an input of that name.
  LoadOptions load;
  /// Asked for the inputs of each finished model. They are stored with their answers, for `SessionOptions::self_test`.
  std::function<NamedTensors(const Signature& signature)> self_test_inputs;
  /// Source nodes whose results replace the outputs.
  std::vector<std::string> output_nodes;
  /// Names or operators of source nodes to remove, in this order, where they touch an input or an output.
  std::vector<std::string> strip_nodes;
  std::optional<Int8Options> int8;
  /// By input name: the model takes camera bytes, and preprocesses them itself.
  std::map<std::string, InputFormat> input_formats;
  std::function<void(const std::string& message)> on_warning;
  /// Each compiles the models ahead, on this machine, and stores the result in the artifact, which still runs on any
  /// backend. A plugin's backend comes from `load.plugins`.
  std::vector<std::string> backends;
  /// For `backends`, as in `SessionOptions`.
  int device = 0;
  Precision precision = Precision::Float32;
  /// For ONNX output: a quantised TFLite model becomes QDQ, and takes ONNX's rounding in place of its own.
  bool qdq = false;
  std::optional<WeightOptions> weights;
  /// Has the GPUs among `backends` time each product with every tile, and store the winners too.
  bool tune = false;
};

struct ModelInfo {
  std::string name;
  Signature signature;
  /// Source operators for a source file, and Plumb's core operators for an artifact.
  std::map<std::string, int64_t> operator_counts;
  std::vector<UnsupportedNode> unsupported;
  std::vector<std::string> interface_changes;
  Provenance provenance;
  /// By backend, the bytes that an artifact stores for it.
  std::map<std::string, int64_t> backend_blobs;
  /// From the `compile` that compressed the weights.
  std::optional<WeightReport> weights;
};

struct FileInfo {
  std::string format;  ///< "onnx", "tflite", "caffe", "pt2" or "plumb".
  std::vector<ModelInfo> models;
};

/// Turns a source file or an artifact into an optimised model. One error lists all the unsupported operators.
PLUMB_API Model load_model(const std::string& path, const LoadOptions& options = {});

/// The same for a file in memory, which is not needed afterwards. A source model is called "model". It has no folder,
/// so ONNX's external data is refused, and Caffe's weights must be named.
PLUMB_API Model load_model_from_bytes(std::span<const std::byte> bytes, const LoadOptions& options = {});

/// Describes every model of a file, or the one that `options` names. Unsupported operators are listed, not thrown.
PLUMB_API FileInfo inspect(const std::string& path, const LoadOptions& options = {});

/// Writes the models of all `sources` into one artifact, and describes it. A source file's model is named after the
/// file's stem. An `output` that ends in ".onnx" takes one model, as ONNX. On failure an existing `output` is left as
/// it was; an `AccuracyError` says that the floor of `options.int8` cannot hold. No file that is read is replaced.
PLUMB_API FileInfo compile(const std::vector<std::string>& sources, const std::string& output,
                           const CompileOptions& options = {});

}  // namespace plumb
