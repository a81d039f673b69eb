// The backends on drivers that misbehave or offer little.

#include <dlfcn.h>

#include <cstdlib>

#include "gpu_harness.h"
#include "mock_driver.h"
#include "plumb/error.h"
#include "runtime/backends/gpu/opencl/platform.h"
#include "runtime/backends/gpu/vulkan/instance.h"
#include "runtime/backends/reference/reference_backend.h"
#include "runtime/graph/interpreter.h"
#include "support/random_graph.h"

#ifndef MOCK_DRIVER
#define MOCK_DRIVER "no mock driver"
#endif

namespace plumb::test {
namespace {

constexpr std::array library_variables = {"PLUMB_VULKAN_LIBRARY", "PLUMB_OPENCL_LIBRARY"};

class MockDriver : public testing::Test {
 protected:
  void SetUp() override {
    void* library = dlopen(MOCK_DRIVER, RTLD_NOW);
    if (library == nullptr) GTEST_SKIP() << "needs the loaders of Vulkan and OpenCL";
    mock_ = static_cast<MockSettings*>(dlsym(library, "mock_settings"));
    *mock_ = {};
    for (const char* variable : library_variables) setenv(variable, MOCK_DRIVER, 1);  // NOLINT(concurrency-mt-unsafe)
    try {
      gpu::vulkan_devices();
      gpu::opencl_devices();
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }

  void TearDown() override {
    for (const char* variable : library_variables) unsetenv(variable);  // NOLINT(concurrency-mt-unsafe)
  }

  static std::unique_ptr<Backend> backend_for(const std::string& api) {
    return gpu::make_backend(api, open_device(api), {.poison = true});
  }

  static std::unique_ptr<Executor> executor_for(const Graph& graph, std::unique_ptr<Backend> backend) {
    std::vector<std::unique_ptr<Backend>> backends;
    backends.push_back(std::move(backend));
    backends.push_back(make_reference_backend());
    return std::make_unique<Executor>(std::make_shared<Graph>(graph), std::move(backends));
  }

  testing::AssertionResult is_right(Executor& executor) {
    return tensors_match(run_on(executor, inputs_)[0], interpret(graph_, inputs_)[0]);
  }

  /// Fails the first call of a function in a session, then the second, and so on until the session needs no more.
  void fail_each_call(std::string_view function, int status, ErrorCode code, std::string_view words) {
    SCOPED_TRACE(function);
    for (int successes = 0;; ++successes) {
      *mock_ = {function, successes, status, mock_->is_modest};
      std::unique_ptr<Executor> executor;
      try {
        executor = executor_for(graph_, backend_for(function.starts_with("vk") ? "vulkan" : "opencl"));
        EXPECT_TRUE(is_right(*executor));
        EXPECT_GE(mock_->successes, 0) << "a failure went unreported";
        EXPECT_GT(successes, 0) << "it was never called";
        return;
      } catch (const Error& error) {
        ASSERT_EQ(error.code(), code) << error.what();
        ASSERT_NE(std::string_view(error.what()).find(words), std::string::npos) << error.what();
      }
      // Memory may come free again. A lost device stays lost while its session goes.
      if (code != ErrorCode::LimitExceeded || !executor) continue;
      mock_->failing = {};
      EXPECT_TRUE(is_right(*executor)) << "after " << successes;
    }
  }

  MockSettings* mock_ = nullptr;
  Rng rng_{1};
  Graph graph_ = dense_layer(rng_);
  std::vector<Tensor> inputs_ = {random_tensor(rng_, {9, 64})};
};

TEST_F(MockDriver, EachFailedAllocationCanBeCaughtAndRetried) {
  mock_->is_modest = true;
  for (const char* function :
       {"vkCreateDevice", "vkCreateBuffer", "vkCreateBufferView", "vkAllocateMemory", "vkMapMemory",
        "vkCreateComputePipelines", "vkAllocateDescriptorSets", "vkAllocateCommandBuffers"}) {
    fail_each_call(function, VK_ERROR_OUT_OF_DEVICE_MEMORY, ErrorCode::LimitExceeded, "out of memory");
  }
  for (const char* function : {"clCreateBuffer", "clEnqueueMapBuffer", "clEnqueueNDRangeKernel"})
    fail_each_call(function, CL_MEM_OBJECT_ALLOCATION_FAILURE, ErrorCode::LimitExceeded, "out of memory");
}

TEST_F(MockDriver, UnifiedMemoryGoesOnInAnotherHeapWhenOneIsFull) {
  if (open_device("vulkan")->facts().kind != gpu::DeviceKind::Software) GTEST_SKIP() << "needs one type of memory";
  mock_->has_full_heap = true;
  EXPECT_TRUE(is_right(*executor_for(graph_, backend_for("vulkan"))));
}

TEST_F(MockDriver, ALostDeviceCanBeCaught) {
  for (const bool stages : {false, true}) {
    mock_->is_modest = stages;
    for (const char* function : {"vkCreateDevice", "vkQueueSubmit", "vkQueueWaitIdle"})
      fail_each_call(function, VK_ERROR_DEVICE_LOST, ErrorCode::Device, "the device is lost");
  }
  for (const char* function : {"clEnqueueMapBuffer", "clEnqueueNDRangeKernel", "clFinish"})
    fail_each_call(function, CL_OUT_OF_RESOURCES, ErrorCode::Device, "the device is lost");
}

TEST_F(MockDriver, RandomGraphsMatchOnADiscreteGpuWithTheLeastLimits) {
  mock_->is_modest = true;
  ASSERT_FALSE(gpu::vulkan::Instance().adapters()[0].reads_texels);
  for (uint64_t seed = 0; seed < 6; ++seed) {
    const RandomCase test = random_case(seed);
    const auto executor = executor_for(*test.graph, backend_for("vulkan"));
    const std::vector<Tensor> outputs = run_on(*executor, test.inputs, test.expected.size());
    for (size_t i = 0; i < outputs.size(); ++i) EXPECT_TRUE(tensors_match(outputs[i], test.expected[i])) << seed;
  }
}

TEST_F(MockDriver, AnEmbeddedCacheReachesTheDriverOnlyIfItIsSound) {
  std::unique_ptr<Backend> maker = backend_for("vulkan");
  Backend& backend = *maker;
  ASSERT_TRUE(backend.start_blob());
  const auto planner = executor_for(graph_, std::move(maker));
  planner->prepare(inputs_);
  std::vector<std::byte> blob = backend.finish_blob();

  const auto fault_on = [&](const std::string& api) {
    std::unique_ptr<Backend> user = backend_for(api);
    const std::optional<std::string> fault = user->use_blob({blob});
    const auto executor = executor_for(graph_, std::move(user));
    EXPECT_TRUE(is_right(*executor));
    return fault.value_or("");
  };
  EXPECT_EQ(fault_on("vulkan"), "");
  EXPECT_NE(fault_on("opencl"), "");
  blob.pop_back();
  EXPECT_NE(fault_on("vulkan").find("damaged"), std::string::npos);
  EXPECT_EQ(mock_->merged_caches, 1);
}

}  // namespace
}  // namespace plumb::test
