#pragma once

#include "compiler/importers/tflite/flat_table.h"
#include "runtime/ops/custom.h"

namespace plumb::tflite {

/// The numbers, lists of numbers and texts in a custom operator's options, if those are a FlexBuffers map, as is usual.
std::vector<Attribute> read_custom_options(Bytes options);

}  // namespace plumb::tflite
