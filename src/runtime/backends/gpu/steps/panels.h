#pragma once

#include "runtime/backends/gpu/steps/steps.h"

// Compressed weights go to the device as the artifact stores them.
namespace plumb::gpu {

/// The matrix of a product or the table of a Gather if the kernels read it compressed, and otherwise `no_value`.
ValueId compressed_operand(const Graph& graph, const Node& node);
/// What such an operand takes on the device.
Type type_of_panels(const Graph& graph, ValueId weights);

void multiply_by_panels(Lowering& plan, const Node& node, const View& a);
void gather_from_panels(Lowering& plan, const Node& node, const View& check);

/// The first operand of a `BlockMatMul`, rounded.
View rounded_in_blocks(Lowering& plan, const View& a);

}  // namespace plumb::gpu
