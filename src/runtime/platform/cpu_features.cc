#include "runtime/platform/cpu_features.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(__linux__)
#include <sys/auxv.h>
#endif

namespace plumb {
namespace {

CpuFeatures find_features() {
  CpuFeatures has;
#if defined(__x86_64__)
  // clang 14 has no names for F16C and AVX-VNNI.
  unsigned features[4] = {};
  __get_cpuid(1, &features[0], &features[1], &features[2], &features[3]);
  has.avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && (features[2] & bit_F16C) != 0;
  has.avx512 = has.avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
  __get_cpuid_count(7, 1, &features[0], &features[1], &features[2], &features[3]);
  has.avx_vnni = has.avx2 && (features[0] & 1U << 4) != 0;
  has.avx512_vnni = has.avx512 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512vnni");
#elif defined(__APPLE__)
  const auto is_set = [](const char* name) {
    int value = 0;
    size_t size = sizeof value;
    return sysctlbyname(name, &value, &size, nullptr, 0) == 0 && value != 0;
  };
  has.neon = true;
  has.neon_fp16 = is_set("hw.optional.arm.FEAT_FP16");
  has.neon_dot = is_set("hw.optional.arm.FEAT_DotProd");
  has.neon_i8mm = has.neon_dot && is_set("hw.optional.arm.FEAT_I8MM") && is_set("hw.optional.arm.FEAT_BF16");
#elif defined(__aarch64__)
  // Linux's HWCAP_ASIMDHP, HWCAP_ASIMDDP, HWCAP2_I8MM and HWCAP2_BF16, which older C libraries lack.
  constexpr unsigned long second_word = 26;
  has.neon = true;
  has.neon_fp16 = (getauxval(AT_HWCAP) >> 10 & 1) != 0;
  has.neon_dot = (getauxval(AT_HWCAP) >> 20 & 1) != 0;
  has.neon_i8mm = has.neon_dot && (getauxval(second_word) >> 13 & 3) == 3;
#elif defined(__arm__)
  // Linux's HWCAP_NEON.
  has.neon = (getauxval(AT_HWCAP) >> 12 & 1) != 0;
#endif
  return has;
}

}  // namespace

const CpuFeatures& cpu_features() {
  static const CpuFeatures features = find_features();
  return features;
}

}  // namespace plumb
