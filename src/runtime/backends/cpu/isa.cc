#include "runtime/backends/cpu/isa.h"

#include <algorithm>
#include <chrono>

#include "runtime/backends/cpu/costs.h"
#include "runtime/backends/cpu/cpu_backend.h"
#include "runtime/backends/cpu/int8/kernels/kernels.h"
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
namespace int8::scalar { extern const Kernels kernels; }
namespace int8::avx2 { extern const Kernels kernels; }
namespace int8::avx_vnni { extern const Kernels kernels; }
namespace int8::avx512_vnni { extern const Kernels kernels; }
namespace int8::neon { extern const Kernels kernels; }
namespace int8::neon_dot { extern const Kernels kernels; }
namespace int8::neon_i8mm { extern const Kernels kernels; }
// clang-format on

namespace {

struct CodePath {
  Kernels kernels;
  bool runs_here;

  CodePath(const Kernels& floats, const int8::Kernels& integers, const Costs& costs, bool runs,
           const char* name = nullptr)
      : kernels(floats), runs_here(runs) {
    kernels.integer = &integers;
    kernels.costs = &costs;
    kernels.name = name != nullptr ? name : integers.name;
  }
};

std::vector<CodePath> find_code_paths() {
  [[maybe_unused]] const CpuFeatures& has = cpu_features();
  std::vector<CodePath> paths = {{scalar::kernels, int8::scalar::kernels, scalar_costs, true}};
#if defined(__x86_64__)
  paths.emplace_back(avx2::kernels, int8::avx2::kernels, avx2_costs, has.avx2);
  paths.emplace_back(avx2::kernels, int8::avx_vnni::kernels, avx2_costs, has.avx_vnni);
  paths.emplace_back(avx512::kernels, int8::avx2::kernels, avx2_costs, has.avx512, "avx512");
  paths.emplace_back(avx512::kernels, int8::avx512_vnni::kernels, avx512_vnni_costs, has.avx512_vnni);
#elif defined(__aarch64__)
  paths.emplace_back(neon::kernels, int8::neon::kernels, neon_costs, true);
  paths.emplace_back(neon::kernels, int8::neon_dot::kernels, neon_dot_costs, has.neon_dot);
  paths.emplace_back(neon::kernels, int8::neon_i8mm::kernels, neon_dot_costs, has.neon_i8mm);
  for (size_t i = 1; has.neon_fp16 && i < paths.size(); ++i) paths[i].kernels.half = &neon_fp16::kernels;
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
  const Kernels* best = &code_paths().front().kernels;
  std::string names;
  for (const CodePath& path : code_paths()) {
    if (path.runs_here) best = &path.kernels;
    if (path.kernels.name == wanted) return *best;
    names += (names.empty() ? "" : ", ") + std::string(path.kernels.name);
  }
  if (cap.empty()) return *best;
  fail(ErrorCode::InvalidArgument, "there is no instruction set '{}' for this kind of CPU; choose one of {}", cap,
       names);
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
