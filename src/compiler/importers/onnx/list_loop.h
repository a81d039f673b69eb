#pragma once

#include "compiler/importers/onnx/onnx_node.h"

namespace plumb::onnx {

/// A body may declare the iteration and the condition as vectors of one element.
Bindings body_inputs(const GraphProto& body, Bindings inputs);

/// The core Loop for an ONNX one, which may carry sequences as well as tensors.
Bindings build_list_loop(OnnxNode& node, const GraphProto& body, const Bindings& carried);

}  // namespace plumb::onnx
