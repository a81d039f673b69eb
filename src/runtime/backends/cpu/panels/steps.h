#pragma once

#include "runtime/backends/cpu/lowering.h"
#include "runtime/backends/cpu/panels/kernels.h"

// The steps that read weights, or a cache, in a `WeightFormat`.

namespace plumb::cpu::panels {

/// MatMul and BlockMatMul.
bool lower_product(Lowering& plan, const Node& node);
bool lower_gather(Lowering& plan, const Node& node);
bool lower_cache_update(Lowering& plan, const Node& node);
bool lower_cached_attention(Lowering& plan, const Node& node);

/// out = in @ weights.
void multiply(const cpu::Kernels& kernels, ConstRows in, Weights weights, Rows out, Extent extent, float* scratch);
/// The floats that it needs.
int64_t scratch_for(int64_t depth);

}  // namespace plumb::cpu::panels
