#pragma once

#include "compiler/importers/onnx/scope.h"

namespace plumb::onnx {

/// Lowers a node that a plugin's kernel computes.
Bindings lower_custom(const Scope& scope, const NodeProto& node, const Bindings& inputs,
                      std::shared_ptr<const CustomKernel> kernel);

}  // namespace plumb::onnx
