#pragma once

#include <array>

#include "plumb/input_format.h"
#include "plumb/model.h"
#include "runtime/ops/builder.h"

// What each of a camera's formats holds, and where.
namespace plumb {

std::span<const std::string_view> enum_names(PixelFormat);

/// Whether neighbouring pixels share their chroma.
bool shares_chroma(PixelFormat pixels);
/// Whether the luma and then the chroma lie in one tensor of [N, H * 3 / 2, W], unless they are separate planes.
bool stacks_planes(PixelFormat pixels);
/// The luma of black.
int64_t black_level(PixelFormat pixels);

/// What the inputs that take the place of input `name` are called.
std::vector<std::string> plane_names(const std::string& name, const InputFormat& format);
/// Their shapes, for frames of this size.
std::vector<std::vector<Dimension>> plane_shapes(const InputFormat& format, const Dimension& batch,
                                                 const Dimension& height, const Dimension& width);

/// Three views [N, rows, columns] of a frame's inputs, in the order in which their bytes lie: the first three inputs of
/// a `SampleFrame`.
std::array<ValueId, 3> split_frame(Builder& builder, const ValueIds& planes, const InputFormat& format);
/// `SampleFrame::colours` for them, and for a model of 1 or 3 channels.
std::vector<double> colour_matrix(const InputFormat& format, int64_t channels);

/// What a camera would give for a picture, as values for `planes`. Where these have no fixed size, it keeps its own.
NamedTensors picture_as_frame(std::span<const std::byte> picture, const std::vector<TensorInfo>& planes,
                              const InputFormat& format);

}  // namespace plumb
