#include "runtime/backends/cpu/costs.h"

namespace plumb::cpu {

// clang-format off
const Costs scalar_costs = {0.5, 3.6, 3.0, 2.8, 0.25, 0.1, 0.8, 0.1, 0.17, 2, 0.5, 0.036, 0.042, 8, 14, 0.25, 0.33, 0.06};
const Costs avx2_costs =  {0.5, 3.6, 3.0, 2.8, 0.25, 0.1, 0.8, 0.1, 0.17, 2, 0.5, 0.036, 0.042, 8, 14, 0.25, 0.33, 0.06};
const Costs avx512_costs =  {0.5, 3.6, 3.0, 2.8, 0.25, 0.1, 0.8, 0.1, 0.17, 2, 0.5, 0.01, 0.02, 8, 14, 0.25, 0.33, 0.06};
const Costs neon_costs =  {0.5, 3.6, 3.0, 2.8, 0.25, 0.1, 0.8, 0.1, 0.17, 2, 0.5, 0.036, 0.042, 8, 14, 0.25, 0.33, 0.06};
// clang-format on

}  // namespace plumb::cpu
