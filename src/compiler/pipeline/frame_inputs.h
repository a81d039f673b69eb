#pragma once

#include "plumb/input_format.h"
#include "plumb/signature.h"

// The interface of a model that takes a camera's frames.
namespace plumb {

/// The source model's input, read as a batch of images.
struct SourceImage {
  Dimension batch;
  Dimension height;
  Dimension width;
  int64_t channels = 3;
  bool channels_first = true;

  static SourceImage of(const TensorInfo& input);
};

/// The inputs that take the place of `source`. Throws if the format contradicts itself or does not suit it.
std::vector<TensorInfo> frame_inputs(const TensorInfo& source, const InputFormat& format);

/// What must hold for the free sizes of the inputs at `positions` to make a frame.
std::vector<SizeFormula> frame_conditions(const InputFormat& format, const std::vector<uint32_t>& positions);

}  // namespace plumb
