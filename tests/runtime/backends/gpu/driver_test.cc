// The backends on drivers that misbehave or offer little.

#include <dlfcn.h>

#include <cstdlib>
#include <utility>

#include "gpu_harness.h"
#include "mock_driver.h"
#include "plumb/error.h"
#include "runtime/backends/gpu/opencl/platform.h"
#include "runtime/backends/gpu/vulkan/instance.h"
#include "runtime/backends/reference/reference_backend.h"
#include "runtime/graph/interpreter.h"
#include "runtime/plan/tunable.h"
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

  static std::unique_ptr<Backend> backend_for(const std::string& api, const gpu::Options& options = {.poison = true}) {
    return gpu::make_backend(api, open_device(api), options);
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

  static void check_random_graphs(uint64_t count) {
    for (uint64_t seed = 0; seed < count; ++seed) {
      const RandomCase test = random_case(seed);
      const auto executor = executor_for(*test.graph, backend_for("vulkan"));
      const std::vector<Tensor> outputs = run_on(*executor, test.inputs, test.expected.size());
      for (size_t i = 0; i < outputs.size(); ++i) EXPECT_TRUE(tensors_match(outputs[i], test.expected[i])) << seed;
    }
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

  std::vector<std::byte> blob_of(const std::string& api) { return blob_of(backend_for(api)); }

  std::vector<std::byte> blob_of(std::unique_ptr<Backend> maker) {
    Backend& backend = *maker;
    EXPECT_TRUE(backend.start_blob());
    const auto planner = executor_for(graph_, std::move(maker));
    planner->prepare(inputs_);
    return backend.finish_blob();
  }

  /// Why a backend does not use a blob. It must give the right answer either way.
  std::string fault_on(const std::string& api, const std::vector<std::byte>& blob) {
    std::unique_ptr<Backend> user = backend_for(api);
    const std::optional<std::string> fault = user->use_blob({blob});
    EXPECT_TRUE(is_right(*executor_for(graph_, std::move(user))));
    return fault.value_or("");
  }

  static bool is_software(const std::string& api) {
    return open_device(api)->facts().kind == gpu::DeviceKind::Software;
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
  if (!is_software("vulkan")) GTEST_SKIP() << "needs one type of memory";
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
  check_random_graphs(6);
}

TEST_F(MockDriver, AnEmbeddedCacheReachesTheDriverOnlyIfItIsSound) {
  std::vector<std::byte> blob = blob_of("vulkan");
  EXPECT_EQ(fault_on("vulkan", blob), "");
  EXPECT_NE(fault_on("opencl", blob), "");
  blob.pop_back();
  EXPECT_NE(fault_on("vulkan", blob).find("damaged"), std::string::npos);
  EXPECT_EQ(mock_->merged_caches, 1);
}

TEST_F(MockDriver, TunedTilesTravelInTheBlob) {
  std::unique_ptr<Backend> maker = backend_for("vulkan");
  dynamic_cast<Tunable&>(*maker).start_tuning();
  const std::vector<std::byte> blob = blob_of(std::move(maker));
  const std::string_view text(reinterpret_cast<const char*>(blob.data()), blob.size());
  EXPECT_NE(text.find("1 9 64 64 0 0 "), std::string_view::npos);
  EXPECT_EQ(fault_on("vulkan", blob), "");

  // Nine rows of 64 take six groups if their depth is split among threads, and one if not.
  const auto groups_with = [&](int tile) {
    std::unique_ptr<Backend> user = backend_for("vulkan", {});
    user->use_blob({blob_of(backend_for("vulkan", {.tiles = {{{{1, 9, 64, 64}, tile}}}}))});
    mock_->groups = 0;
    EXPECT_TRUE(is_right(*executor_for(graph_, std::move(user))));
    return mock_->groups;
  };
  EXPECT_EQ(groups_with(gpu::TILE_SPLIT), 6);
  EXPECT_EQ(groups_with(gpu::TILE_SMALL), 1);
}

TEST_F(MockDriver, EmbeddedOpenClProgramsServeOnlyTheBuildThatMadeThem) {
  *mock_ = {.gpu_name = "Mali-G610", .build = "v1.g6p0"};
  const std::vector<std::byte> blob = blob_of("opencl");
  const int built = std::exchange(mock_->programs_from_source, 0);
  EXPECT_GT(built, 0);
  EXPECT_EQ(fault_on("opencl", blob), "");
  EXPECT_EQ(mock_->programs_from_source, 0);
  mock_->build = "v1.g13p0";
  EXPECT_NE(fault_on("opencl", blob).find("stale"), std::string::npos);
  EXPECT_EQ(mock_->programs_from_source, built);
}

TEST_F(MockDriver, OpenClMapsOnlyWhatItMoves) {
  const auto executor = executor_for(graph_, backend_for("opencl", {}));
  EXPECT_TRUE(is_right(*executor));
  const auto tensor_bytes = static_cast<int64_t>(inputs_[0].byte_size());
  EXPECT_EQ(mock_->bytes_mapped_to_read, tensor_bytes);
  EXPECT_EQ(mock_->bytes_mapped_to_write, tensor_bytes + int64_t{65} * 64 * 4 + int64_t{2} * 256)
      << "the input, the weights and two headers";
}

TEST_F(MockDriver, OutputsComeThroughCachedMemoryThatIsNotCoherent) {
  if (!is_software("vulkan")) GTEST_SKIP() << "needs one type of memory";
  for (const bool is_discrete : {false, true}) {
    *mock_ = {.is_modest = is_discrete, .is_incoherent = true};
    const auto executor = executor_for(graph_, backend_for("vulkan"));
    for (int run = 0; run < 2; ++run) {
      inputs_ = {random_tensor(rng_, {9, 64})};
      EXPECT_TRUE(is_right(*executor));
    }
    EXPECT_EQ(mock_->invalidated_bytes, 2 * static_cast<int64_t>(inputs_[0].byte_size()));
    check_random_graphs(3);
  }
}

TEST_F(MockDriver, ALongRunIsCutBeforeTheWatchdogEndsIt) {
  constexpr int64_t side = 1024;
  Tensor x = Tensor::uninitialized(DType::Float32, {side, side});
  Tensor expected = Tensor::uninitialized(DType::Float32, x.shape());
  for (int64_t i = 0; i < x.size(); ++i) {
    const int64_t row = i / side;
    x.values<float>()[i] = static_cast<float>(row);
    expected.values<float>()[i] = static_cast<float>(row * side);
  }
  Graph graph;
  const ValueIds operands = {graph.add_input(Type::of(x)),
                             graph.add_constant(Tensor::from({side, side}, std::vector<float>(side * side, 1)))};
  graph.add_output(graph.add_node(MatMul{}, operands)[0]);
  for (const char* api : {"vulkan", "opencl"}) {
    *mock_ = {.gpu_name = "a small GPU"};
    const auto executor = executor_for(graph, backend_for(api, {}));
    if (open_device(api)->facts().kind != gpu::DeviceKind::Integrated) continue;
    run_on(*executor, {x});
    mock_->watchdog_groups = mock_->groups / 3;
    EXPECT_TRUE(tensors_match(run_on(*executor, {x})[0], expected, 0));
    mock_->watchdog_groups = 1;
    EXPECT_TRUE(fails_with([&] { run_on(*executor, {x}); }, "the device is lost"));
  }
}

TEST_F(MockDriver, EveryModuleAsksToKeepInfinityAndNan) {
  if (!gpu::vulkan::Instance().adapters()[0].preserves_special_values) GTEST_SKIP() << "needs float controls";
  EXPECT_TRUE(is_right(*executor_for(graph_, backend_for("vulkan"))));
  EXPECT_GT(mock_->modules, 0);
  EXPECT_EQ(mock_->modules_that_preserve_nan, mock_->modules);
}

TEST_F(MockDriver, NoChoiceIsLeftForTheDriverToFold) {
  EXPECT_TRUE(is_right(*executor_for(graph_, backend_for("vulkan"))));
  EXPECT_GT(mock_->modules, 0);
  EXPECT_EQ(mock_->specialisation_constants, 0);
}

TEST_F(MockDriver, ALayeredDriverIsFound) {
  mock_->is_layered = true;
  EXPECT_TRUE(is_right(*executor_for(graph_, backend_for("vulkan"))));
}

}  // namespace
}  // namespace plumb::test
