#pragma once

#include <string>

#include "runtime/graph/graph.h"

namespace plumb {

/// The scales of a QDQ graph as AIMET encodings, version 0.6.1, under the names that the ONNX exporter gives.
std::string aimet_encodings(const Graph& graph);

}  // namespace plumb
