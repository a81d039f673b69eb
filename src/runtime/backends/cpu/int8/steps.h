#pragma once

#include "runtime/backends/cpu/int8/kernels/kernels.h"
#include "runtime/backends/cpu/steps/image.h"
#include "runtime/ops/quantized.h"

namespace plumb::cpu {

/// Interleaves the columns of two or three views of bytes that fit `Fit::Rows`.
void emit_interleaved_bytes(Lowering& plan, const std::vector<View>& parts, const View& out);

}  // namespace plumb::cpu

namespace plumb::cpu::int8 {

/// Whether the weights of a QuantizedConv, their parameters and the bias are constants, as `images` needs.
bool can_pack(const Lowering& plan, const Node& node);
extern const ImageFormat images;

bool lower_matmul(Lowering& plan, const Node& node);
bool lower_pool(Lowering& plan, const Node& node);
bool lower_mean(Lowering& plan, const Node& node);
bool lower_binary(Lowering& plan, const Node& node);
bool lower_lookup(Lowering& plan, const Node& node);
bool lower_quantize(Lowering& plan, const Node& node);
bool lower_wide_quantize(Lowering& plan, const Node& node);
/// A Mul by one number for each channel of each image, and a Quantize.
bool lower_scaled_quantize(Lowering& plan, const Node& node);
/// Dequantize, a gain and a shift per channel, a clip and Quantize: a batch normalisation between integer layers.
bool lower_rescale(Lowering& plan, const Node& node);
bool lower_dequantize(Lowering& plan, const Node& node);

inline const Kernels& kernels_of(const Lowering& plan) { return *plan.kernels().integer; }
inline const Kernels& kernels_of(const RunContext& context) { return *context.kernels.integer; }

/// Makes quantised values of this type unsigned.
constexpr uint8_t flip_of(DType dtype) { return dtype == DType::Int8 ? 0x80 : 0; }

inline bool is_known(const Lowering& plan, ValueId value) {
  return value == no_value || plan.graph().constant(value) != nullptr;
}

}  // namespace plumb::cpu::int8
