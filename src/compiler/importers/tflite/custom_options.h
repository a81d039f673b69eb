#pragma once

#include "compiler/importers/tflite/flat_table.h"
#include "runtime/ops/custom.h"

namespace plumb::tflite {

/// The numbers, lists of numbers and texts in a custom operator's options, if those are a FlexBuffers map, as is usual.
std::vector<Attribute> read_custom_options(Bytes options);

/// An attribute of a TensorFlow operator that is a type, an integer or a truth value; 0 if it has none of that name.
int64_t read_flex_attribute(Bytes options, std::string_view name);

}  // namespace plumb::tflite
