#pragma once

#include "runtime/backends/gpu/steps/images.h"
#include "runtime/ops/quantized.h"

// A `QuantizedConv` or `QuantizedMatMul` as one dispatch, from quantised values to its result.
namespace plumb::gpu {

struct ProductQuantization {
  const QuantScale& input;
  const QuantizedResult& result;
};

/// Whether all but the input are constants, as the functions below need.
bool has_fixed_quantization(const Lowering& plan, const Node& node);

/// `arrange` views the weights as [groups, down, across, inputs, outputs].
void convolve_bytes(Lowering& plan, const Node& node, const Images& images, const ProductQuantization& quantization,
                    const std::function<View(const View&)>& arrange);
/// A depthwise convolution. Its packed filter has lost its zero point, and ends with the bias.
void filter_bytes(Lowering& plan, const Node& node, const Images& images, const ProductQuantization& quantization,
                  const View& filter);

}  // namespace plumb::gpu
