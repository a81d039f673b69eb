#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/plan/backend.h"
#include "runtime/platform/cores.h"

namespace plumb {

namespace cpu {
class ThreadPool;
}

/// 0 takes `default_thread_count()`. Throws for a number out of range.
std::shared_ptr<cpu::ThreadPool> make_thread_pool(int threads);

struct CpuOptions {
  int threads = 0;  ///< 0 takes `default_thread_count()`.
  std::string isa;  ///< The best instruction set to use; empty for no cap.
  /// Used instead of `threads` new ones. No two of its backends may run at once.
  std::shared_ptr<cpu::ThreadPool> pool;
  bool in_fp16 = false;  ///< It has no effect unless `has_fp16_kernels`.
};

/// Takes every node. Throws for an unknown instruction set.
std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options);

/// The code paths that this machine can run, best last.
std::vector<std::string> available_isas();
/// The code path that a cap leads to on this machine.
std::string selected_isa(const std::string& cap);
bool has_fp16_kernels(const std::string& cap);
/// Measures the float32 multiply-add peak of one core, in a few milliseconds.
double measure_peak_gflops(const std::string& isa_cap);

}  // namespace plumb
