#include "runtime/platform/cpu_features.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace plumb {
namespace {

CpuFeatures find_features() {
  CpuFeatures has;
#if defined(__x86_64__)
  has.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  has.avx512 = has.avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
  // clang 14 has no name for this feature.
  unsigned features[4] = {};
  __get_cpuid_count(7, 1, &features[0], &features[1], &features[2], &features[3]);
  has.avx_vnni = has.avx2 && (features[0] & 1U << 4) != 0;
  has.avx512_vnni = has.avx512 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512vnni");
#elif defined(__aarch64__)
  has.neon_fp16 = (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0;
  has.neon_dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  has.neon_i8mm = has.neon_dot && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
#endif
  return has;
}

}  // namespace

const CpuFeatures& cpu_features() {
  static const CpuFeatures features = find_features();
  return features;
}

}  // namespace plumb
