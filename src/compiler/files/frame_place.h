#pragma once

#include "plumb/input_format.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/frame.h"

// Where a frame or a picture lies in a network's input, once it is resized.
namespace plumb {

std::span<const std::string_view> enum_names(Resizing);

/// `frame` is int64 (height, width), and `image` the same of the input. Gives the four numbers of a `FramePlace`.
ValueId place_frame(Builder& builder, Resizing resize, ValueId frame, const Shape& image);
FramePlace place_frame(Resizing resize, const Shape& frame, const Shape& image);

/// float32 (scale x, scale y, offset x, offset y), from the input's pixels to the frame's.
ValueId mapping_to_frame(Builder& builder, ValueId frame, ValueId place);

}  // namespace plumb
