#include "runtime/backends/cpu/cpu_backend.h"

#include "runtime/backends/cpu/isa.h"
#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/core/check.h"

namespace plumb {
namespace cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Kernels& kernels, std::shared_ptr<ThreadPool> pool, bool in_fp16)
      : kernels_(kernels), pool_(std::move(pool)), in_fp16_(in_fp16) {}

  std::string_view name() const override { return "cpu"; }
  bool on_host() const override { return true; }
  std::optional<std::string> refusal(const Graph& /*graph*/, const Node& /*node*/) const override { return {}; }

  std::unique_ptr<Program> compile(GraphPtr partition) override {
    return make_program(Lowering(std::move(partition), kernels_, *pool_, in_fp16_).run(lower_node, trace()), kernels_,
                        *pool_);
  }

 private:
  const Kernels& kernels_;
  std::shared_ptr<ThreadPool> pool_;
  bool in_fp16_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const Kernels& kernels, int threads, bool in_fp16) {
  return std::make_unique<CpuBackend>(kernels, make_thread_pool(threads), in_fp16);
}

}  // namespace cpu

std::shared_ptr<cpu::ThreadPool> make_thread_pool(int threads) {
  constexpr int most_threads = 1024;
  if (threads < 0 || threads > most_threads) {
    fail(ErrorCode::InvalidArgument, "the number of threads must be from 0 to {}, not {}", most_threads, threads);
  }
  // A little core has about a third of a big one's speed.
  constexpr int shares_of_unequal_cores = 3;
  const int count = threads == 0 ? default_thread_count() : threads;
  return std::make_shared<cpu::ThreadPool>(count, spans_unequal_cores(count) ? shares_of_unequal_cores : 1);
}

std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options) {
  return std::make_unique<cpu::CpuBackend>(cpu::select_kernels(options.isa),
                                           options.pool ? options.pool : make_thread_pool(options.threads),
                                           options.in_fp16);
}

}  // namespace plumb
