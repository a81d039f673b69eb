#include "runtime/backends/cpu/costs.h"

namespace plumb::cpu {

// clang-format off
// Measured on an Ice Lake Xeon.
const Costs scalar_costs = {
    .multiply_add = 1, .winograd_input = 4.8, .winograd_output = 3.7, .winograd_filter = 2.2, .copy = 1,
    .arithmetic = 0.55, .function = 3.5, .window_tap = 0.3, .reduction = 0.32, .softmax = 3.9, .norm = 1.8,
    .int8_multiply_add = 0.75, .int16_multiply_add = 0.75, .int16_winograd_input = 13, .int16_winograd_output = 82,
    .int8_window_tap = 2.1, .int8_arithmetic = 5.6, .int8_copy = 0.21};
const Costs avx2_costs = {
    .multiply_add = 0.51, .winograd_input = 5.8, .winograd_output = 3.8, .winograd_filter = 3.5, .copy = 0.79,
    .arithmetic = 0.24, .function = 1, .window_tap = 0.16, .reduction = 0.27, .softmax = 1.7, .norm = 1.1,
    .int8_multiply_add = 0.038, .int16_multiply_add = 0.053, .int16_winograd_input = 5.5, .int16_winograd_output = 21,
    .int8_window_tap = 0.16, .int8_arithmetic = 0.91, .int8_copy = 0.13};
const Costs avx512_vnni_costs = {
    .multiply_add = 0.53, .winograd_input = 8.5, .winograd_output = 5.8, .winograd_filter = 8.2, .copy = 0.44,
    .arithmetic = 0.19, .function = 0.67, .window_tap = 0.079, .reduction = 0.27, .softmax = 1.3, .norm = 1.1,
    .int8_multiply_add = 0.0096, .int16_multiply_add = 0.023, .int16_winograd_input = 5.7, .int16_winograd_output = 19,
    .int8_window_tap = 0.12, .int8_arithmetic = 0.93, .int8_copy = 0.15};
// clang-format on

}  // namespace plumb::cpu
