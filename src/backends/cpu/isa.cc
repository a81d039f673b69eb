#include "backends/cpu/isa.h"

#include <algorithm>
#include <chrono>

#include "backends/cpu/cpu_backend.h"
#include "core/check.h"
#include "core/text.h"

namespace plumb {
namespace cpu {

// clang-format off
namespace scalar { extern const Kernels kernels; }
namespace avx2 { extern const Kernels kernels; }
namespace avx512 { extern const Kernels kernels; }
namespace neon { extern const Kernels kernels; }
// clang-format on

namespace {

struct CodePath {
  const Kernels* kernels;
  bool runs_here;
};

/// Those in this build, best last.
std::vector<CodePath> code_paths() {
  std::vector<CodePath> paths = {{&scalar::kernels, true}};
#if defined(__x86_64__)
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  paths.push_back({&avx2::kernels, has_avx2});
  paths.push_back(
      {&avx512::kernels, has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")});
#elif defined(__aarch64__)
  paths.push_back({&neon::kernels, true});
#endif
  return paths;
}

}  // namespace

const Kernels& select_kernels(const std::string& cap) {
  const std::string wanted = lowercase(cap);
  const Kernels* best = &scalar::kernels;
  std::string names;
  for (const CodePath& path : code_paths()) {
    if (path.runs_here) best = path.kernels;
    if (path.kernels->name == wanted) return *best;
    names += (names.empty() ? "" : ", ") + std::string(path.kernels->name);
  }
  if (cap.empty()) return *best;
  fail(ErrorCode::InvalidArgument, "there is no instruction set '{}' for this kind of CPU; choose one of {}", cap,
       names);
}

}  // namespace cpu

std::vector<std::string> known_isas() { return {"scalar", "avx2", "avx512", "neon"}; }

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const cpu::CodePath& path : cpu::code_paths()) {
    if (path.runs_here) names.emplace_back(path.kernels->name);
  }
  return names;
}

std::string selected_isa(const std::string& cap) { return cpu::select_kernels(cap).name; }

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
