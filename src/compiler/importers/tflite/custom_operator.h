#pragma once

#include "compiler/importers/import.h"
#include "compiler/importers/tflite/tflite_node.h"

namespace plumb::tflite {

/// Lowers an operator that a plugin's kernel computes. Quantised tensors reach it as float32.
Results lower_custom(const TfliteNode& node, std::shared_ptr<const CustomKernel> kernel);

}  // namespace plumb::tflite
