#pragma once

#include "runtime/backends/cpu/lowering.h"

// Steps for the operators and types that have no tuned kernel. They share their formulas with the reference kernels,
// but work on strided views, use threads and allocate nothing. The functions that plan them run once, so they are
// marked cold, which compiles them for size.
namespace plumb::cpu {

/// Unary, Binary, Where and Cast.
[[gnu::cold]] bool lower_any_elementwise(Lowering& plan, const Node& node);
/// Reduce, ArgReduce, Cumulative and TopK.
[[gnu::cold]] bool lower_along_axis(Lowering& plan, const Node& node);
/// A float32 CumSum along an axis whose elements lie apart.
[[gnu::cold]] bool lower_running_sums(Lowering& plan, const Node& node);
/// A ConvTranspose of images whose outputs are too few to fill a vector.
[[gnu::cold]] bool lower_narrow_transposed(Lowering& plan, const Node& node);
/// A float32 Conv whose outputs each read one channel, and are too few to fill a vector.
[[gnu::cold]] bool lower_plane_depthwise(Lowering& plan, const Node& node);
/// A float32 1x1 Conv of few planes, whose result is wanted in planes too.
[[gnu::cold]] bool lower_plane_pointwise(Lowering& plan, const Node& node);
/// A float32 ConvTranspose with few inputs as well as few outputs.
[[gnu::cold]] bool lower_plane_transposed(Lowering& plan, const Node& node);
/// GatherElements, GatherND and the scatters.
[[gnu::cold]] bool lower_picks(Lowering& plan, const Node& node);
/// A Resize in which each output is one input element.
[[gnu::cold]] bool lower_nearest(Lowering& plan, const Node& node);
/// A Resize that interpolates 8-bit integers along one axis, or two neighbouring ones.
[[gnu::cold]] bool lower_byte_resize(Lowering& plan, const Node& node);
/// A MatMul of float64 or integer matrices.
[[gnu::cold]] bool lower_any_product(Lowering& plan, const Node& node);
/// A float32 Pool whose channels are few, or lie in separate planes.
[[gnu::cold]] bool lower_line_pool(Lowering& plan, const Node& node);
/// A float32 Pool of many small planes, whose result is wanted in planes too.
[[gnu::cold]] bool lower_plane_group_pool(Lowering& plan, const Node& node);
/// Pooling of any rank, also with indices, in the types that float32 holds exactly.
[[gnu::cold]] bool lower_any_pool(Lowering& plan, const Node& node);
[[gnu::cold]] bool lower_frame(Lowering& plan, const Node& node);
[[gnu::cold]] bool lower_grid_sample(Lowering& plan, const Node& node);
/// A RoiAlign that averages.
[[gnu::cold]] bool lower_roi_align(Lowering& plan, const Node& node);
/// Many Fourier transforms of moderate length.
[[gnu::cold]] bool lower_dft(Lowering& plan, const Node& node);
[[gnu::cold]] bool lower_range(Lowering& plan, const Node& node);

}  // namespace plumb::cpu
