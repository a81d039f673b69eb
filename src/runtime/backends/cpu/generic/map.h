#pragma once

#include "runtime/backends/cpu/generic/blocks.h"
#include "runtime/backends/cpu/lowering.h"

namespace plumb::cpu {

/// Computes `count` dense results from as many elements of each of up to three inputs.
using MapKernel = std::function<void(const void* const* in, void* out, int64_t count)>;

/// Runs `kernel` block by block. All the views have one shape.
void emit_map(Lowering& plan, const Operand& out, const std::vector<Operand>& inputs, MapKernel kernel,
              double cycles_per_element);

/// A copy that converts, by the rules of `convert_elements`.
void emit_convert(Lowering& plan, const View& from, const View& to);

/// `source`, or a copy if it is not dense or has another type.
View dense_as(Lowering& plan, const View& source, DType dtype);

}  // namespace plumb::cpu
