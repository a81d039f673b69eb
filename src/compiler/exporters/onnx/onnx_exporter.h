#pragma once

#include <string>

#include "runtime/graph/network.h"

namespace plumb {

/// The bytes of an ONNX file with the network's interface, in standard operators of opset 17, or of a later one if an
/// operator needs it. Integer operators become QDQ, but those with TFLite's rounding only if `as_qdq` asks for it.
/// The network must have no variables.
std::string export_onnx(const Network& network, bool as_qdq = false);

}  // namespace plumb
