#pragma once

#include "backends/gpu/lowering.h"
#include "core/dtype.h"
#include "ops/elementwise.h"

namespace plumb::gpu {

/// Why no kernel takes a node, or nothing if one does.
std::optional<std::string> refusal_of(const Graph& graph, const Node& node, size_t largest_block);

/// Makes a step of an accepted node, perhaps with later ones, or returns false having changed nothing.
using Lower = bool (*)(Lowering& plan, const Node& node);

/// Views, Concat, Pad, Tile and Gather.
bool lower_movement(Lowering& plan, const Node& node);
/// GatherND and scatters.
bool lower_indexing(Lowering& plan, const Node& node);
/// Also Cumulative.
bool lower_elementwise(Lowering& plan, const Node& node);
/// Quantize, Dequantize, and elementwise work on levels.
bool lower_levels(Lowering& plan, const Node& node);
/// Convolutions and pooling.
bool lower_window(Lowering& plan, const Node& node);
/// MatMul and Attention.
bool lower_product(Lowering& plan, const Node& node);
/// Reductions, softmax and norms.
bool lower_lines(Lowering& plan, const Node& node);
bool lower_resize(Lowering& plan, const Node& node);
bool lower_recurrent(Lowering& plan, const Node& node);

/// A function that a kernel can apply to its results.
struct FusedActivation {
  int kind = OP_COPY;
  Activation by{};
};
std::optional<FusedActivation> as_fused(const Unary& unary);

struct Epilogue {
  ValueId result = no_value;
  FusedActivation activation;
  View residual;  ///< Of the result's shape, or with no buffer.
  int flags = 0;
};
/// Absorbs the nodes after a node that make an epilogue, and describes the step.
Epilogue absorb_epilogue(Lowering& plan, const Node& node, std::string_view kernel, bool with_residual);

/// Describes the step of a node, and lays out its result like the first input that is as large.
View elementwise_result(Lowering& plan, const Node& node, std::string_view kernel);

inline int operation_of(BinaryKind kind) { return OP_ADD + static_cast<int>(kind); }

/// y = a op b, with broadcasting; a unary operation has no `b`. An integer result wraps to `result_type`.
void emit_elementwise(Lowering& plan, int operation, const View& a, const View& b, const View& y,
                      DType result_type = DType::Int64, const FusedActivation& activation = {});
/// y = data[indices] along `axis`, with indices of y's shape. The other axes of data also have y's extents.
void emit_gather(Lowering& plan, const View& data, int64_t extent, int64_t stride, const View& indices,
                 const View& check, const View& y, int flags = 0);

/// A temporary with the slices of `x` at valid `indices` of an axis.
View taken_along(Lowering& plan, const View& x, int axis, const Ints& indices);

/// The right side of a product: [..., K, N] in aligned quads, perhaps with a row of bias after it.
struct Factor {
  View rows;
  bool has_bias = false;
};
Factor factor_of(Lowering& plan, ValueId matrices, ValueId bias, ValueId zero_point = no_value);
/// y = epilogue(scale * a @ b). The last axis of `y` must be contiguous.
void emit_matmul(Lowering& plan, const View& a, const Factor& b, const View& y, const Epilogue& epilogue = {},
                 float scale = 1);

struct Tiling {
  int tile = TILE_WIDE;
  int64_t threads = 0;
};
Tiling choose_tiling(DeviceKind device, int64_t batches, int64_t rows, int64_t columns, int64_t depth);

/// Softmax along the last axis, in place.
void emit_softmax(Lowering& plan, const View& scores);

}  // namespace plumb::gpu
