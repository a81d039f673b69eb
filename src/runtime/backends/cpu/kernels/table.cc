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
const Kernels kernels = {real_kernels,
                         PLUMB_NAME_OF(PLUMB_ISA),
                         most_kept_filter_bytes,
                         dots,
                         if_kept("winograd", line_input),
                         if_kept("winograd", line_output),
                         blend,
                         reduce_rows,
                         reduce_columns,
                         if_kept("Norm", column_moments),
                         if_kept("ArgReduce", search_rows),
                         if_kept("ArgReduce", search_columns),
                         if_kept("Softmax", log_softmax),
                         burn};

}  // namespace plumb::cpu::PLUMB_ISA
