#pragma once

#include <memory>

#include "compiler/importers/tflite/model_def.h"

namespace plumb::tflite {

/// The elements that the file holds for a tensor, dense and a byte or more each. Those that can stay in the file do,
/// and `owner` keeps it alive.
Tensor read_stored_tensor(const TensorDef& tensor, const std::shared_ptr<const void>& owner);

}  // namespace plumb::tflite
