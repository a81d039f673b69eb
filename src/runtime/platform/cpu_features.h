#pragma once

namespace plumb {

/// The instructions that this processor has and the system lets a program use. Each implies those that it builds on.
struct CpuFeatures {
  bool avx2 = false;  ///< With FMA and F16C.
  bool avx_vnni = false;
  bool avx512 = false;       ///< F and DQ.
  bool avx512_vnni = false;  ///< With VL and BW.
  bool neon = false;
  bool neon_fp16 = false;
  bool neon_dot = false;
  bool neon_i8mm = false;  ///< With BF16.
};

const CpuFeatures& cpu_features();

}  // namespace plumb
