#include "runtime/backends/cpu/cpu_backend.h"

#include "runtime/backends/cpu/isa.h"
#include "runtime/backends/cpu/steps/steps.h"
#include "runtime/core/check.h"

namespace plumb {
namespace cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Kernels& kernels, std::shared_ptr<ThreadPool> pool) : kernels_(kernels), pool_(std::move(pool)) {}

  std::string_view name() const override { return "cpu"; }
  bool on_host() const override { return true; }
  std::optional<std::string> refusal(const Graph& /*graph*/, const Node& /*node*/) const override { return {}; }

  std::unique_ptr<Program> compile(GraphPtr partition) override {
    return make_program(Lowering(std::move(partition), kernels_, pool_->threads()).run(lower_node, trace()), kernels_,
                        *pool_);
  }

 private:
  const Kernels& kernels_;
  std::shared_ptr<ThreadPool> pool_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const Kernels& kernels, int threads) {
  return std::make_unique<CpuBackend>(kernels, make_thread_pool(threads));
}

}  // namespace cpu

std::shared_ptr<cpu::ThreadPool> make_thread_pool(int threads) {
  constexpr int most_threads = 1024;
  if (threads < 0 || threads > most_threads) {
    fail(ErrorCode::InvalidArgument, "the number of threads must be from 0 to {}, not {}", most_threads, threads);
  }
  return std::make_shared<cpu::ThreadPool>(threads == 0 ? default_thread_count() : threads);
}

std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options) {
  return std::make_unique<cpu::CpuBackend>(cpu::select_kernels(options.isa),
                                           options.pool ? options.pool : make_thread_pool(options.threads));
}

}  // namespace plumb
