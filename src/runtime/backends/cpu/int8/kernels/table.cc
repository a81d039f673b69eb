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
    .depthwise = PLUMB_DEPTHWISE,
    .winograd_input = winograd_input,
    .winograd_output = winograd_output,
    .maximum = maximum,
    .average = average,
    .binary = binary,
    .lookup = lookup,
    .quantize = quantize,
    .quantize_to_int16 = quantize_to_int16,
    .dequantize = dequantize,
    .interleave = interleave,
};

}  // namespace plumb::cpu::int8::PLUMB_ISA
