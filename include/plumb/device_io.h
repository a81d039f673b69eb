#pragma once

// Other views of a model's interface. Each shares the weights of the model that it is made from.

#include <cstdint>
#include <string>

#include "plumb/export.h"
#include "plumb/model.h"

namespace plumb {

/// Takes and gives float32 wherever `model` has integers with a scale and a zero point.
PLUMB_API Model with_float_io(const Model& model);

/// Reads an input from, or writes an output to, rows that lie `row_bytes` apart, such as a camera's buffer that
/// `Tensor::borrow` wraps. A row holds the axes after `row_axis`, which must be fixed. They become one axis that
/// includes the padding: with `row_axis` 1 and 2048 bytes, uint8 [1,480,640,3] becomes [1,480,2048]. An output's
/// padding is set to zero; `Session::run_into` takes its buffer.
PLUMB_API Model with_padded_rows(const Model& model, const std::string& tensor, int row_axis, int64_t row_bytes);

}  // namespace plumb
