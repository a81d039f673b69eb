#pragma once

#include "runtime/backends/gpu/steps/operator_table.h"
#include "runtime/core/dtype.h"
#include "runtime/ops/elementwise.h"

namespace plumb::gpu {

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

/// A temporary whose rows start in quads.
View padded_temporary(Lowering& plan, DType dtype, Shape shape);
/// The matrices themselves if they are in quads, or else a copy whose rows start so.
View in_quads(Lowering& plan, const View& matrices);

/// The right side of a product: [..., K, N] in aligned quads, perhaps with a row of bias after it.
struct Factor {
  View rows;
  bool has_bias = false;
};
Factor factor_of(Lowering& plan, ValueId matrices, ValueId bias, ValueId zero_point = no_value);
/// y = epilogue(scale * a @ b). The last axis of `y` must be contiguous.
void emit_matmul(Lowering& plan, const View& a, const Factor& b, const View& y, const Epilogue& epilogue = {},
                 float scale = 1);

struct ProductKernels {
  const KernelCode& plain;
  const KernelCode& with_halves;
  const KernelCode& by_groups;
  const KernelCode& with_matrices;
};
/// Chooses the tile and the kernel of a float or int32 product.
Workload choose_product(const Lowering& plan, ProductShape shape, const View& a, const View& b, const View& y,
                        const ProductKernels& kernels, Variant& variant);

/// Softmax along the last axis, in place.
void emit_softmax(Lowering& plan, const View& scores);

}  // namespace plumb::gpu
