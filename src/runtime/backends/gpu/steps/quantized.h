#pragma once

#include "runtime/backends/gpu/lowering.h"
#include "runtime/ops/quantized.h"

// The integer operators take three parts: their quantised values lose the zero point, a plain int32 kernel makes exact
// sums, and those are rescaled by the operator's own rounding rule.
namespace plumb::gpu {

/// Quantised values less their zero point, laid out like them.
View centered(Lowering& plan, const View& quantized, int64_t zero_point);
/// The input of a `QuantizedConv` or `QuantizedMatMul`, centred.
View centered_input(Lowering& plan, const Node& node, const QuantScale& input);

/// Where a product that ends in `y` leaves its sums.
View place_for_sums(Lowering& plan, const View& y);
/// Turns the sums of a `QuantizedConv` or `QuantizedMatMul` into its result. The output channels come last.
void finish_product(Lowering& plan, const Node& node, const QuantScale& input, const QuantizedResult& result,
                    const View& sums, const View& y);
/// Turns the centred sums of windows, [N, H, W, C], into their averages.
void finish_average(Lowering& plan, const QuantizedAveragePool& op, const std::vector<WindowAxis>& axes, const View& y);
/// Turns centred sums of `count` quantised values each into their means.
void finish_mean(Lowering& plan, const QuantizedMean& op, int64_t count, const View& y);

}  // namespace plumb::gpu
