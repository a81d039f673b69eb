#include "runtime/backends/cpu/isa.h"

#include <algorithm>
#include <chrono>

#include "runtime/backends/cpu/costs.h"
#include "runtime/backends/cpu/cpu_backend.h"
#include "runtime/backends/cpu/int8/kernels/kernels.h"
#include "runtime/backends/cpu/panels/kernels.h"
#include "runtime/core/build_parts.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"
#include "runtime/platform/cpu_features.h"

namespace plumb {
namespace cpu {

// clang-format off
namespace scalar { extern const Kernels kernels; }
namespace avx2 { extern const Kernels kernels; }
namespace avx512 { extern const Kernels kernels; }
namespace neon { extern const Kernels kernels; }
namespace neon_fp16 { extern const KernelsOf<HalfBits> kernels; }
namespace simd128 { extern const Kernels kernels; }
namespace int8::simd128 { extern const Kernels kernels; }
namespace int8::scalar { extern const Kernels kernels; }
namespace int8::avx2 { extern const Kernels kernels; }
namespace int8::avx_vnni { extern const Kernels kernels; }
namespace int8::avx512_vnni { extern const Kernels kernels; }
namespace int8::neon { extern const Kernels kernels; }
namespace int8::neon_dot { extern const Kernels kernels; }
namespace int8::neon_i8mm { extern const Kernels kernels; }
namespace panels_scalar { extern const panels::Kernels kernels; }
namespace panels_avx2 { extern const panels::Kernels kernels; }
namespace panels_avx_vnni { extern const panels::Kernels kernels; }
namespace panels_avx512_vnni { extern const panels::Kernels kernels; }
namespace panels_neon { extern const panels::Kernels kernels; }
namespace panels_neon_dot { extern const panels::Kernels kernels; }
namespace panels_neon_i8mm { extern const panels::Kernels kernels; }
namespace panels_simd128 { extern const panels::Kernels kernels; }
// clang-format on

namespace {

struct CodePath {
  Kernels kernels;
  bool runs_here;
};

/// Only the paths that this build keeps mention their kernels.
#define PLUMB_ADD_PATH(isa, floats, integers, its_costs, runs)                            \
  if constexpr (has_isa(#isa)) {                                                          \
    Kernels& added = paths.emplace_back(CodePath{floats::kernels, runs}).kernels;         \
    added.name = #isa;                                                                    \
    added.costs = &(its_costs);                                                           \
    if constexpr (has_part("weight_formats")) added.panels = &panels_##integers::kernels; \
    if constexpr (has_part("integers")) added.integer = &int8::integers::kernels;         \
  }

std::vector<CodePath> find_code_paths() {
  [[maybe_unused]] const CpuFeatures& has = cpu_features();
  std::vector<CodePath> paths;
  PLUMB_ADD_PATH(scalar, scalar, scalar, scalar_costs, true)
#if defined(__x86_64__)
  PLUMB_ADD_PATH(avx2, avx2, avx2, avx2_costs, has.avx2)
  PLUMB_ADD_PATH(avx_vnni, avx2, avx_vnni, avx2_costs, has.avx_vnni)
  PLUMB_ADD_PATH(avx512, avx512, avx2, avx2_costs, has.avx512)
  PLUMB_ADD_PATH(avx512_vnni, avx512, avx512_vnni, avx512_vnni_costs, has.avx512_vnni)
#elif defined(__aarch64__)
  const size_t first_neon = paths.size();
  PLUMB_ADD_PATH(neon, neon, neon, neon_costs, has.neon)
  PLUMB_ADD_PATH(neon_dot, neon, neon_dot, neon_dot_costs, has.neon_dot)
  PLUMB_ADD_PATH(neon_i8mm, neon, neon_i8mm, neon_dot_costs, has.neon_i8mm)
  for (size_t i = first_neon; has.neon_fp16 && i < paths.size(); ++i) {
    if constexpr (has_isa("neon_fp16")) paths[i].kernels.half = &neon_fp16::kernels;
  }
#elif defined(__arm__)
  // With no model of its own, it has the costs of the same vectors without a fused multiply-add.
  PLUMB_ADD_PATH(neon, neon, neon, scalar_costs, has.neon)
#elif defined(__wasm_simd128__)
  PLUMB_ADD_PATH(simd128, simd128, simd128, scalar_costs, true)
#endif
  return paths;
}

/// Those in this build, best last.
const std::vector<CodePath>& code_paths() {
  static const std::vector<CodePath> paths = find_code_paths();
  return paths;
}

}  // namespace

const Kernels& select_kernels(const std::string& cap) {
  const std::string wanted = lowercase(cap);
  const Kernels* best = nullptr;
  bool is_known = cap.empty();
  std::string names;
  for (const CodePath& path : code_paths()) {
    if (path.runs_here && (cap.empty() || !is_known)) best = &path.kernels;
    is_known = is_known || path.kernels.name == wanted;
    names += (names.empty() ? "" : ", ") + std::string(path.kernels.name);
  }
  if (!is_known) {
    fail(ErrorCode::InvalidArgument, "there is no instruction set '{}' for this kind of CPU; choose one of {}", cap,
         names);
  }
  if (best == nullptr)
    fail(ErrorCode::Device, "this build of Plumb has only {}, which the processor lacks; add to PLUMB_ISAS", names);
  return *best;
}

}  // namespace cpu

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const cpu::CodePath& path : cpu::code_paths()) {
    if (path.runs_here) names.emplace_back(path.kernels.name);
  }
  return names;
}

std::string selected_isa(const std::string& cap) { return cpu::select_kernels(cap).name; }

bool has_fp16_kernels(const std::string& cap) { return cpu::select_kernels(cap).half != nullptr; }

double measure_peak_gflops(const std::string& isa_cap) {
  using Clock = std::chrono::steady_clock;
  const cpu::Kernels& kernels = cpu::select_kernels(isa_cap);
  double best = 0;
  for (int attempt = 0; attempt < 20; ++attempt) {
    const Clock::time_point start = Clock::now();
    const double flops = kernels.burn(100'000);
    best = std::max(best, flops / std::chrono::duration<double, std::nano>(Clock::now() - start).count());
  }
  return best;
}

}  // namespace plumb
