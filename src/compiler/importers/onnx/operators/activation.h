#pragma once

#include <span>
#include <string_view>

#include "compiler/importers/expr.h"

namespace plumb::onnx {

/// The activation that a fused operator names, with its parameters in the order of the plain operator's.
Expr fused_activation(Expr x, std::string_view name, std::span<const float> parameters);

}  // namespace plumb::onnx
