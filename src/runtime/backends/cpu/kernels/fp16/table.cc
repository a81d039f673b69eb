#include "runtime/backends/cpu/kernels/declarations.h"

namespace plumb::cpu::PLUMB_ISA {

extern const KernelsOf<Real> kernels;
const KernelsOf<Real> kernels = real_kernels;

}  // namespace plumb::cpu::PLUMB_ISA
