#pragma once

#include "runtime/backends/cpu/lowering.h"

// Steps for the operators and types that have no tuned kernel. They share their formulas with the reference kernels,
// but work on strided views, use threads and allocate nothing.
namespace plumb::cpu {

/// Unary, Binary, Where and Cast.
bool lower_any_elementwise(Lowering& plan, const Node& node);
/// Reduce, ArgReduce, Cumulative and TopK.
bool lower_along_axis(Lowering& plan, const Node& node);
/// A float32 CumSum along an axis whose elements lie apart.
bool lower_running_sums(Lowering& plan, const Node& node);
/// A ConvTranspose of images whose outputs are too few to fill a vector.
bool lower_narrow_transposed(Lowering& plan, const Node& node);
/// GatherElements, GatherND and the scatters.
bool lower_picks(Lowering& plan, const Node& node);
/// A Resize in which each output is one input element.
bool lower_nearest(Lowering& plan, const Node& node);
/// A Resize that interpolates 8-bit integers along one axis, or two neighbouring ones.
bool lower_byte_resize(Lowering& plan, const Node& node);
/// A MatMul of float64 matrices.
bool lower_double_product(Lowering& plan, const Node& node);
/// A float32 Pool whose channels are few, or lie in separate planes.
bool lower_line_pool(Lowering& plan, const Node& node);
/// Pooling of any rank, also with indices, in the types that float32 holds exactly.
bool lower_any_pool(Lowering& plan, const Node& node);
bool lower_frame(Lowering& plan, const Node& node);
bool lower_grid_sample(Lowering& plan, const Node& node);
/// A RoiAlign that averages.
bool lower_roi_align(Lowering& plan, const Node& node);
/// Many Fourier transforms of moderate length.
bool lower_dft(Lowering& plan, const Node& node);
bool lower_range(Lowering& plan, const Node& node);

}  // namespace plumb::cpu
