#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "plumb/unsupported.h"
#include "runtime/graph/network.h"

namespace plumb {

class CustomKernel;
/// By the source operator's name: "domain.OpType" for ONNX, and the custom code for TFLite.
using CustomKernels = std::map<std::string, std::shared_ptr<const CustomKernel>>;

struct ImportOptions {
  /// Extents for inputs with free dimensions, by input name. The graph is built for them; the signature is left as
  /// the source declares it.
  std::map<std::string, Shape> input_shapes;
  /// For a format that keeps its weights in a file of their own.
  std::string weights;
  /// For operators that the importer does not know.
  CustomKernels custom_kernels;
};

/// What an importer makes of a source file.
struct Imported {
  /// Not optimised. Its graph is null if anything is unsupported; its signature is always whole.
  Network network;
  std::vector<UnsupportedNode> unsupported;
  /// How many nodes of each source operator the file holds.
  std::map<std::string, int64_t> operator_counts;
};

}  // namespace plumb
