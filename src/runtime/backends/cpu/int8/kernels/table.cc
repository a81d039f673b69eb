#include "runtime/backends/cpu/int8/kernels/declarations.h"

#define PLUMB_QUOTED(name) #name
#define PLUMB_NAME_OF(isa) PLUMB_QUOTED(isa)

#ifdef __ARM_FEATURE_MATMUL_INT8
// Matrix products do nothing for it, so one copy serves.
namespace plumb::cpu::int8::neon_dot {
void depthwise(const Depthwise& rows) noexcept;
}
#define PLUMB_DEPTHWISE neon_dot::depthwise
#else
#define PLUMB_DEPTHWISE depthwise
#endif

#ifdef __ARM_FEATURE_DOTPROD
// Nor do dot products for these.
namespace plumb::cpu::int8::neon {
decltype(PLUMB_ISA::winograd_input) winograd_input;
decltype(PLUMB_ISA::winograd_output) winograd_output;
decltype(PLUMB_ISA::maximum) maximum;
decltype(PLUMB_ISA::average) average;
decltype(PLUMB_ISA::binary) binary;
decltype(PLUMB_ISA::lookup) lookup;
decltype(PLUMB_ISA::quantize) quantize;
decltype(PLUMB_ISA::quantize_to_int16) quantize_to_int16;
decltype(PLUMB_ISA::dequantize) dequantize;
decltype(PLUMB_ISA::interleave) interleave;
}  // namespace plumb::cpu::int8::neon
#define PLUMB_PLAIN neon
#else
#define PLUMB_PLAIN PLUMB_ISA
#endif

namespace plumb::cpu::int8::PLUMB_ISA {

extern const Kernels kernels;
const Kernels kernels = {
    .name = PLUMB_NAME_OF(PLUMB_ISA),
    .byte_step = byte_step,
    .int16_step = int16_step,
    .lane_taps = lane_taps,
    .has_dot_product = has_dot_product,
    .signed_bytes = signed_bytes,
    .pairs_saturate = pairs_saturate,
    .prepare = prepare,
    .product = product,
#ifdef PLUMB_SUMS_ROWS
    .sum_rows = sum_rows,
#endif
    .depthwise = PLUMB_DEPTHWISE,
    .winograd_input = PLUMB_PLAIN::winograd_input,
    .winograd_output = PLUMB_PLAIN::winograd_output,
    .maximum = PLUMB_PLAIN::maximum,
    .average = PLUMB_PLAIN::average,
    .binary = PLUMB_PLAIN::binary,
    .lookup = PLUMB_PLAIN::lookup,
    .quantize = PLUMB_PLAIN::quantize,
    .quantize_to_int16 = PLUMB_PLAIN::quantize_to_int16,
    .dequantize = PLUMB_PLAIN::dequantize,
    .interleave = PLUMB_PLAIN::interleave,
};

}  // namespace plumb::cpu::int8::PLUMB_ISA
