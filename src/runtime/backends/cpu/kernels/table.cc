#include "runtime/backends/cpu/kernels/declarations.h"

#define PLUMB_QUOTE(text) #text
#define PLUMB_NAME_OF(isa) PLUMB_QUOTE(isa)

namespace plumb::cpu::PLUMB_ISA {
namespace {

double burn(int64_t iterations) noexcept {
  constexpr int chains = registers - 4;
  volatile float opaque = 1e-9F;
  const Vec factor = splat(opaque);
  Vec sums[chains];
  PLUMB_UNROLL for (Vec& sum : sums) sum = splat(opaque);
  for (int64_t i = 0; i < iterations; ++i) {
    PLUMB_UNROLL for (Vec& sum : sums) sum = mul_add(sum, factor, sum);
  }
  PLUMB_UNROLL for (const Vec& sum : sums) opaque = sum_of_lanes(sum)[0];
  return 2.0 * lanes * chains * static_cast<double>(iterations);
}

}  // namespace

extern const Kernels kernels;
const Kernels kernels = {
    .name = PLUMB_NAME_OF(PLUMB_ISA),
    .lanes = lanes,
    .gemm = gemm,
    .dots = dots,
    .window = window,
    .winograd_input = winograd_input,
    .winograd_filter = winograd_filter,
    .winograd_multiply = winograd_multiply,
    .winograd_output = winograd_output,
    .line_input = line_input,
    .line_output = line_output,
    .activate = activate,
    .arithmetic = arithmetic,
    .affine = affine,
    .blend = blend,
    .reduce_rows = reduce_rows,
    .reduce_columns = reduce_columns,
    .energies = energies,
    .column_moments = column_moments,
    .search_rows = search_rows,
    .search_columns = search_columns,
    .softmax = softmax,
    .norm = norm,
    .transpose = transpose,
    .interleave = interleave,
    .burn = burn,
};

}  // namespace plumb::cpu::PLUMB_ISA
