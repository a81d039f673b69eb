#include "cpu_harness.h"

#include "runtime/backends/cpu/costs.h"
#include "runtime/backends/cpu/cpu_backend.h"
#include "runtime/backends/cpu/isa.h"
#include "runtime/plan/executor.h"
#include "support/counting_new.h"

namespace plumb::cpu::emulated_avx512 {
extern const Kernels kernels;
}

namespace plumb::cpu::int8::emulated_vnni {
extern const Kernels kernels;
}

namespace plumb::test {
namespace {

Executor cpu_executor(const Graph& graph, const cpu::Kernels& kernels, int threads, bool in_fp16 = false) {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(cpu::make_backend(kernels, threads, in_fp16));
  return {std::make_shared<Graph>(graph), std::move(backends)};
}

}  // namespace

std::vector<const cpu::Kernels*> runnable_kernels() {
  // The same on every machine, and kind to Winograd, so that small tests reach each method on each instruction set.
  static constexpr cpu::Costs costs = {0.5, 3.6, 3,     2.8,   0.25, 0.1, 0.8,  0.1, 0.2,
                                       2,   0.5, 0.036, 0.042, 8,    14,  0.25, 0.3, 0.06};
  static const std::vector<cpu::Kernels> tables = [] {
    std::vector<cpu::Kernels> all;
    for (const std::string& isa : available_isas()) all.insert(all.begin(), cpu::select_kernels(isa));
#ifdef PLUMB_HAS_EMULATED_AVX512
    // The emulation of VNNI builds on AVX2.
    all.emplace_back(cpu::emulated_avx512::kernels).integer =
        __builtin_cpu_supports("avx2") ? &cpu::int8::emulated_vnni::kernels : cpu::select_kernels("").integer;
    all.back().panels = cpu::select_kernels("").panels;
#endif
    for (cpu::Kernels& kernels : all) kernels.costs = &costs;
    return all;
  }();
  std::vector<const cpu::Kernels*> all;
  all.reserve(tables.size());
  for (const cpu::Kernels& kernels : tables) all.push_back(&kernels);
  return all;
}

testing::AssertionResult cpu_matches(const Graph& graph, const std::vector<Tensor>& inputs,
                                     const std::vector<Tensor>& expected, const cpu::Kernels& kernels, int threads,
                                     double tolerance, bool in_fp16) {
  Executor executor = cpu_executor(graph, kernels, threads, in_fp16);
  std::vector<Tensor> outputs(expected.size());
  for (int run = 0; run < 2; ++run) {
    for (Tensor& output : outputs) std::fill_n(output.bytes(), output.byte_size(), std::byte{0xff});
    executor.run(inputs, outputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (testing::AssertionResult result = tensors_match(outputs[i], expected[i], tolerance); !result) {
        return result << " in output " << i << " of run " << run << " on " << kernels.name << " with " << threads
                      << " threads\n"
                      << to_string(graph);
      }
    }
  }
  return testing::AssertionSuccess();
}

std::vector<std::string> kernels_used(const Graph& graph, const std::vector<Tensor>& inputs) {
  struct Recorder : Observer {
    std::vector<std::string> kernels;
    void after_step(const StepView& step) override {
      if (step.info().kernel != "view") kernels.push_back(step.info().kernel);
    }
  } recorder;
  std::vector<Tensor> outputs(graph.outputs().size());
  cpu_executor(graph, *runnable_kernels().front(), 1).run(inputs, outputs, &recorder);
  return recorder.kernels;
}

int64_t warm_allocations(const Graph& graph, const std::vector<Tensor>& inputs, int threads) {
  Executor executor = cpu_executor(graph, *runnable_kernels().front(), threads);
  std::vector<Tensor> outputs(graph.outputs().size());
  executor.run(inputs, outputs);
  const int64_t before = allocations;
  for (int run = 0; run < 2; ++run) executor.run(inputs, outputs);
  return allocations - before;
}

}  // namespace plumb::test
