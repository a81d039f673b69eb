#include "runtime/backends/cpu/costs.h"

namespace plumb::cpu {

// clang-format off
// Measured on an Ice Lake Xeon.
const Costs scalar_costs = {
    .multiply_add = 0.98, .winograd_input = 4.4, .winograd_output = 3.8, .winograd_filter = 1.6, .copy = 1,
    .arithmetic = 0.55, .function = 3.6, .window_tap = 0.29, .reduction = 0.32, .softmax = 3.9, .norm = 1.8,
    .int8_multiply_add = 0.77, .int16_multiply_add = 0.75, .int16_winograd_input = 13, .int16_winograd_output = 82,
    .int8_window_tap = 2.1, .int8_arithmetic = 5.6, .int8_copy = 0.21};
const Costs avx2_costs = {
    .multiply_add = 0.51, .winograd_input = 3.9, .winograd_output = 3.4, .winograd_filter = 1.3, .copy = 0.79,
    .arithmetic = 0.23, .function = 1, .window_tap = 0.17, .reduction = 0.27, .softmax = 1.7, .norm = 1.1,
    .int8_multiply_add = 0.038, .int16_multiply_add = 0.054, .int16_winograd_input = 5.5, .int16_winograd_output = 21,
    .int8_window_tap = 0.16, .int8_arithmetic = 0.92, .int8_copy = 0.13};
const Costs avx512_vnni_costs = {
    .multiply_add = 0.55, .winograd_input = 11, .winograd_output = 7.7, .winograd_filter = 3.6, .copy = 0.44,
    .arithmetic = 0.19, .function = 0.97, .window_tap = 0.12, .reduction = 0.46, .softmax = 1.4, .norm = 1,
    .int8_multiply_add = 0.01, .int16_multiply_add = 0.023, .int16_winograd_input = 5.7, .int16_winograd_output = 20,
    .int8_window_tap = 0.12, .int8_arithmetic = 0.91, .int8_copy = 0.13};
// Modelled for a Cortex-A72.
const Costs neon_costs = {
    .multiply_add = 1, .winograd_input = 5.9, .winograd_output = 4.7, .winograd_filter = 3.1, .copy = 2.4,
    .arithmetic = 0.81, .function = 8.6, .window_tap = 0.31, .reduction = 0.67, .softmax = 6, .norm = 4.3,
    .int8_multiply_add = 0.14, .int16_multiply_add = 0.27, .int16_winograd_input = 27, .int16_winograd_output = 59,
    .int8_window_tap = 0.44, .int8_arithmetic = 3, .int8_copy = 0.31};
// Modelled for a Cortex-A76 and a Cortex-A55. The A55 starts one multiply-add a cycle, and not its model's two.
const Costs neon_dot_costs = {
    .multiply_add = 0.78, .winograd_input = 9.5, .winograd_output = 6.4, .winograd_filter = 4.9, .copy = 3.5,
    .arithmetic = 1.3, .function = 5, .window_tap = 0.45, .reduction = 1.1, .softmax = 7.3, .norm = 6.2,
    .int8_multiply_add = 0.063, .int16_multiply_add = 0.29, .int16_winograd_input = 43, .int16_winograd_output = 98,
    .int8_window_tap = 0.49, .int8_arithmetic = 4, .int8_copy = 0.57};
// clang-format on

}  // namespace plumb::cpu
