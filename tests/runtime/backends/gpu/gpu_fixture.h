#pragma once

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>

#include "compiler/passes/optimize.h"
#include "gpu_harness.h"
#include "plumb/error.h"
#include "runtime/backends/reference/reference_backend.h"
#include "runtime/graph/interpreter.h"
#include "support/random_graph.h"

namespace plumb::test {

/// PLUMB_TEST_SEEDS multiplies the number of cases, for a longer hunt or a slow simulator.
inline uint64_t seeds(uint64_t usual) {
  const char* factor = std::getenv("PLUMB_TEST_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  return std::llround(static_cast<double>(usual) * (factor != nullptr ? std::strtod(factor, nullptr) : 1));
}

/// How a lent device behaves.
struct Pose {
  gpu::DeviceFacts facts;
  bool is_full = false;
  int64_t work_per_submit = INT64_MAX;
  int overtakers = 0;                  ///< Counts the dispatches that ran before an earlier one.
  std::set<std::string_view> kernels;  ///< Those that plans have used.
  int flags = 0;                       ///< Of any of their variants.
};

/// Lends one device to many backends, so that each pipeline is built once. It can also fail on demand, and pose as
/// another kind of device. Dispatches with no barrier between them run in reverse order, as they might on a GPU.
class LentDevice final : public gpu::Device {
 public:
  LentDevice(gpu::Device& real, Pose& pose) : real_(real), pose_(pose) {}

  const gpu::DeviceFacts& facts() const override { return pose_.facts; }
  bool prepare(const gpu::Variant& variant, gpu::PipelineCache& cache) override {
    pose_.kernels.insert(variant.code->name);
    pose_.flags |= variant.flags;
    return real_.prepare(variant, cache);
  }
  void store_pipelines(gpu::PipelineCache& cache) override { real_.store_pipelines(cache); }
  std::unique_ptr<gpu::Recording> record(const gpu::Commands& commands) override {
    std::vector<gpu::Dispatch> reordered;
    auto last_barrier = reordered.begin();
    for (const gpu::Dispatch& dispatch : commands.dispatches) {
      last_barrier = reordered.insert(dispatch.waits ? reordered.end() : last_barrier, dispatch);
      pose_.overtakers += dispatch.waits || reordered.size() == 1 ? 0 : 1;
      last_barrier->waits = true;
    }
    return real_.record({commands.uploads, reordered, commands.downloads, commands.timed,
                         std::min(commands.work_per_submit, pose_.work_per_submit)});
  }

  std::unique_ptr<gpu::Block> allocate(size_t bytes, gpu::Memory memory) override {
    if (pose_.is_full) throw Error(ErrorCode::LimitExceeded, "out of memory");
    return real_.allocate(bytes, memory);
  }

 private:
  gpu::Device& real_;
  Pose& pose_;
};

class Gpu : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      device_ = open_device(GetParam());
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
    pose_.facts = device_->facts();
    pose_.facts.kind = gpu::DeviceKind::Integrated;
#ifdef __has_feature
#if __has_feature(address_sanitizer)
    // PoCL 3.1 never releases the context of an image over a buffer.
    pose_.facts.features.largest_image = 0;
#endif
#endif
  }

  void TearDown() override {
    for (const std::string_view kernel : pose_.kernels) RecordProperty(std::string(kernel), "used");
  }

  Executor executor_for(const Graph& graph, const gpu::Options& options = {.poison = true}) {
    std::vector<std::unique_ptr<Backend>> backends;
    backends.push_back(gpu::make_backend(GetParam(), std::make_unique<LentDevice>(*device_, pose_), options));
    backends.back()->trace_to([this](const TraceEvent& event) { ++events_[event.kind]; });
    backends.push_back(make_reference_backend());
    return {std::make_shared<Graph>(graph), std::move(backends)};
  }

  /// Returns how many nodes ran on the device.
  int64_t check_case(uint64_t seed, const RandomGraphOptions& shape, const gpu::Options& options) {
    const RandomCase test = random_case(seed, shape);
    const Graph graph = seed % 2 == 0 ? optimize(*test.graph) : *test.graph;
    Executor executor = executor_for(graph, options);
    for (int run = 0; run < 2; ++run) {
      const std::vector<Tensor> outputs = run_on(executor, test.inputs, test.expected.size());
      for (size_t i = 0; i < outputs.size(); ++i) {
        const testing::AssertionResult result = tensors_match(outputs[i], test.expected[i]);
        EXPECT_TRUE(result) << "seed " << seed << ", output " << i << "\n" << to_string(graph);
        if (!result) return 0;
      }
    }
    return executor.placement().nodes_by_backend[GetParam()];
  }

  /// On the device alone.
  testing::AssertionResult matches_reference(const Graph& graph, const std::vector<Tensor>& inputs, double tolerance,
                                             const gpu::Options& options = {.poison = true}) {
    const std::vector<Tensor> expected = interpret(graph, inputs);
    Executor executor = executor_for(graph, options);
    const std::vector<Tensor> outputs = run_on(executor, inputs, expected.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (auto result = tensors_match(outputs[i], expected[i], tolerance); !result) return result << to_string(graph);
    }
    const Placement placement = executor.placement();
    return placement.fallbacks.empty() ? testing::AssertionSuccess()
                                       : testing::AssertionFailure() << placement.fallbacks[0].reason;
  }

  std::unique_ptr<gpu::Device> device_;
  Pose pose_;
  std::map<std::string, int> events_;
  Rng rng_{1};
};

}  // namespace plumb::test
