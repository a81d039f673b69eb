#include "plumb/c_api.h"

#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <thread>
#include <utility>

#include "plumb/version.h"
#include "runtime/artifact/writer.h"
#include "runtime/core/dtype.h"
#include "runtime/session/c/handles.h"
#include "runtime/session/model_access.h"
#include "runtime/session/samples.h"
#include "support/scratch_folder.h"

namespace plumb::test {
namespace {

using Call = std::function<plumb_status(plumb_error**)>;
using Floats = std::vector<float>;

testing::AssertionResult fails(const Call& call, std::string_view words, plumb_status wanted = PLUMB_INVALID_ARGUMENT) {
  plumb_error* error = nullptr;
  const plumb_status status = call(&error);
  const std::string message = plumb_error_message(error);
  plumb_error_free(error);
  if (status == wanted && call(nullptr) == wanted && message.find(words) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "status " << status << ": " << message;
}

Floats values(plumb_tensor* tensor) {
  const auto* first = static_cast<const float*>(plumb_tensor_data(tensor));
  return {first, first + plumb_tensor_size(tensor)};
}

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(plumb_model_from_bytes(file.data(), file.size(), nullptr, &model, nullptr), PLUMB_OK);
    ASSERT_EQ(plumb_options_create(&options, nullptr), PLUMB_OK);
    ASSERT_EQ(plumb_session_create(model, nullptr, &session, nullptr), PLUMB_OK);
  }

  void TearDown() override {
    plumb_model_free(model);
    plumb_options_free(options);
    plumb_session_free(session);
    for (plumb_tensor* output : outputs) plumb_tensor_free(output);
  }

  plumb_status run(plumb_error** error = nullptr) {
    return plumb_session_run(session, inputs.data(), 2, outputs.data(), 2, error);
  }
  Call set(const char* key, const char* value) {
    return [=, this](plumb_error** error) { return plumb_options_set(options, key, value, error); };
  }

  const std::vector<std::byte> file = artifact_bytes({&network_of(arithmetic_model()), 1});
  const int64_t one_row[2] = {1, 2};
  plumb_model* model = nullptr;
  plumb_options* options = nullptr;
  plumb_session* session = nullptr;
  plumb_tensor b{row(1, 2)};
  plumb_tensor a{row(3, 5)};
  std::array<plumb_tensor*, 2> inputs = {&b, &a};
  std::array<plumb_tensor*, 2> outputs = {};
};

TEST_F(CApi, OnlyAMappedFileGoesUnchecked) {
  const ScratchFolder folder;
  const std::vector<Network> networks = {dense_network(Tensor::zeros(DType::Float32, {2, 100}), "dense")};
  write_artifact(networks, folder.path("whole.plumb"));
  std::string damaged = folder.read("whole.plumb");
  damaged.back() ^= 1;
  const std::string path = folder.write("damaged.plumb", damaged);
  plumb_model* opened = nullptr;
  EXPECT_EQ(plumb_model_open(path.c_str(), nullptr, &opened, nullptr), PLUMB_INVALID_MODEL);
  EXPECT_EQ(plumb_model_from_bytes(damaged.data(), damaged.size(), nullptr, &opened, nullptr), PLUMB_INVALID_MODEL);
  ASSERT_EQ(plumb_model_map(path.c_str(), nullptr, &opened, nullptr), PLUMB_OK);
  EXPECT_STREQ(plumb_model_name(opened), "dense");
  plumb_model_free(opened);
}

TEST_F(CApi, PreparesAndRunsOnARuntimeThatIsFreedFirst) {
  plumb_runtime* runtime = nullptr;
  EXPECT_TRUE(fails([&](plumb_error** error) { return plumb_runtime_create(-1, &runtime, error); }, "threads"));
  ASSERT_EQ(plumb_runtime_create(2, &runtime, nullptr), PLUMB_OK);
  ASSERT_EQ(plumb_options_set_runtime(options, runtime, nullptr), PLUMB_OK);
  plumb_runtime_free(runtime);
  plumb_session_free(session);
  ASSERT_EQ(plumb_session_create(model, options, &session, nullptr), PLUMB_OK);
  EXPECT_TRUE(
      fails([&](plumb_error** error) { return plumb_session_prepare(session, inputs.data(), 1, error); }, "'a'"));
  ASSERT_EQ(plumb_session_prepare(session, inputs.data(), 2, nullptr), PLUMB_OK);
  plumb_session_cancel(session);
  plumb_session_cancel(nullptr);
  ASSERT_EQ(run(), PLUMB_OK);
  EXPECT_EQ(values(outputs[1]), (Floats{4, 7}));
}

TEST_F(CApi, ReadOnlyMemoryIsAnInputAndNeverAnOutput) {
  static const float fixed[] = {3, 5};
  plumb_tensor* borrowed = nullptr;
  ASSERT_EQ(plumb_tensor_borrow_read_only(PLUMB_FLOAT32, one_row, 2, fixed, sizeof fixed, &borrowed, nullptr),
            PLUMB_OK);
  inputs[1] = borrowed;
  ASSERT_EQ(run(), PLUMB_OK);
  EXPECT_EQ(values(outputs[1]), (Floats{4, 7}));
  inputs[1] = &a;
  plumb_tensor_free(std::exchange(outputs[0], borrowed));
  EXPECT_TRUE(fails([&](plumb_error** error) { return run(error); }, "writable"));
}

TEST_F(CApi, BorrowsAlignedBytes) {
  const Tensor aligned = Tensor::from_bytes(DType::UInt8, {std::ssize(file)}, file);
  plumb_model* borrowed = nullptr;
  const auto borrow = [&](size_t offset, plumb_error** error) {
    return plumb_model_borrow_bytes(aligned.bytes() + offset, file.size() - offset, nullptr, &borrowed, error);
  };
  EXPECT_TRUE(fails([&](plumb_error** error) { return borrow(1, error); }, "aligned"));
  ASSERT_EQ(borrow(0, nullptr), PLUMB_OK);
  EXPECT_EQ(plumb_model_output_count(borrowed), 2U);
  plumb_model_free(borrowed);
}

TEST_F(CApi, ListsDevicesByTheOptionsThatChooseThem) {
  plumb_devices* devices = nullptr;
  ASSERT_EQ(plumb_devices_list(nullptr, &devices, nullptr), PLUMB_OK);
  EXPECT_STREQ(plumb_devices_backend(devices, 0), "cpu");
  EXPECT_EQ(plumb_devices_index(devices, 0), 0);
  EXPECT_STRNE(plumb_devices_name(devices, 0), "");
  EXPECT_EQ(plumb_devices_backend(devices, plumb_devices_count(devices)), nullptr);
  plumb_devices_free(devices);
}

TEST_F(CApi, RunsByPositionAfterItsModelIsFreed) {
  plumb_model_free(std::exchange(model, nullptr));
  auto* error = reinterpret_cast<plumb_error*>(this);
  ASSERT_EQ(run(&error), PLUMB_OK);
  EXPECT_EQ(error, nullptr);
  plumb_session_free(std::exchange(session, nullptr));
  EXPECT_EQ(values(outputs[0]), (Floats{20, 300}));
  EXPECT_EQ(values(outputs[1]), (Floats{4, 7}));
  EXPECT_EQ(plumb_tensor_dtype(outputs[0]), PLUMB_FLOAT32);
  EXPECT_EQ(plumb_tensor_rank(outputs[0]), 2U);
  EXPECT_EQ(plumb_tensor_shape(outputs[0])[1], 2);
  EXPECT_EQ(plumb_tensor_byte_size(outputs[0]), 8U);
}

TEST_F(CApi, RunsByNameAndOverridesAStoredValueForOneRun) {
  plumb_tensor scale{Tensor::from<float>({2}, {2, 3})};
  std::array<const char*, 3> names = {"scale", "a", "b"};
  const std::array<plumb_tensor*, 3> given = {&scale, &a, &b};
  const Call run_named = [&](plumb_error** error) {
    return plumb_session_run_named(session, names.data(), given.data(), 3, outputs.data(), 2, error);
  };
  ASSERT_EQ(run_named(nullptr), PLUMB_OK);
  EXPECT_EQ(values(outputs[0]), (Floats{4, 9}));
  ASSERT_EQ(run(), PLUMB_OK);
  EXPECT_EQ(values(outputs[0]), (Floats{20, 300}));
  for (const auto& [name, words] : {std::pair("a", "twice"), {"c", "no input named 'c'"}, {nullptr, "null"}}) {
    names[0] = name;
    EXPECT_TRUE(fails(run_named, words));
  }
}

TEST_F(CApi, ReusesAnOutputThatFitsAndReplacesOneThatDoesNot) {
  ASSERT_EQ(run(), PLUMB_OK);
  const auto handles = outputs;
  const void* data = plumb_tensor_data(outputs[1]);
  ASSERT_EQ(run(), PLUMB_OK);
  EXPECT_EQ(plumb_tensor_data(outputs[1]), data);
  a.tensor = Tensor::from<float>({2, 2}, {1, 1, 2, 2});
  ASSERT_EQ(run(), PLUMB_OK);
  EXPECT_EQ(outputs, handles);
  EXPECT_EQ(values(outputs[1]), (Floats{2, 3, 3, 4}));
}

TEST_F(CApi, AnOutputMayBeFedBackAsAnInput) {
  ASSERT_EQ(run(), PLUMB_OK);
  inputs[1] = outputs[1];
  ASSERT_EQ(run(), PLUMB_OK);
  EXPECT_EQ(values(outputs[0]), (Floats{30, 500}));
  EXPECT_EQ(values(outputs[1]), (Floats{5, 9}));
}

TEST_F(CApi, ABorrowedOutputIsWrittenInPlaceOrTheRunFails) {
  Floats memory(2);
  ASSERT_EQ(plumb_tensor_borrow(PLUMB_FLOAT32, one_row, 2, memory.data(), 8, &outputs[1], nullptr), PLUMB_OK);
  a.tensor = Tensor::zeros(DType::Float32, {3, 2});
  EXPECT_TRUE(fails([&](plumb_error** error) { return run(error); }, "'y1' is float32[3,2]"));
  EXPECT_EQ(outputs[0], nullptr);
  a.tensor = row(3, 5);
  ASSERT_EQ(run(), PLUMB_OK);
  EXPECT_EQ(memory, (Floats{4, 7}));
}

TEST_F(CApi, WrongRunsSayWhatTheModelExpects) {
  plumb_tensor* same[] = {&a, &a};
  const auto with = [&](size_t input_count, plumb_tensor** results, size_t output_count) -> Call {
    return [=, this](plumb_error** error) {
      return plumb_session_run(session, inputs.data(), input_count, results, output_count, error);
    };
  };
  EXPECT_TRUE(fails(with(1, outputs.data(), 2), "input 'a' is missing"));
  EXPECT_TRUE(fails(with(2, outputs.data(), 1), "the model gives 'y0'"));
  EXPECT_TRUE(fails(with(2, same, 2), "also given for another"));
  EXPECT_TRUE(fails(with(2, nullptr, 2), "outputs is null"));
  inputs[1] = nullptr;
  EXPECT_TRUE(fails(with(2, outputs.data(), 2), "inputs[1] is null"));
}

TEST_F(CApi, ThreadsShareAModel) {
  std::vector<Floats> sums(4);
  std::vector<std::thread> threads;
  threads.reserve(sums.size());
  for (Floats& sum : sums) {
    threads.emplace_back([&] {
      plumb_session* own = nullptr;
      plumb_tensor* results[2] = {};
      plumb_session_create(model, options, &own, nullptr);
      plumb_session_run(own, inputs.data(), 2, results, 2, nullptr);
      sum = values(results[1]);
      for (plumb_tensor* result : results) plumb_tensor_free(result);
      plumb_session_free(own);
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(sums, std::vector<Floats>(4, {4, 7}));
}

TEST_F(CApi, EachOptionReachesItsField) {
  const std::pair<const char*, const char*> settings[] = {{"backend", "Vulkan, cpu"},
                                                          {"NO_FALLBACK", "True"},
                                                          {"device", "1"},
                                                          {"threads", "3"},
                                                          {"precision", "FP16"},
                                                          {"isa", "scalar"},
                                                          {"pin-cpu", "a,b"},
                                                          {"pin-cpu", "c"},
                                                          {"self-test-record", "r"},
                                                          {"model-name", "net"},
                                                          {"weights", "w"},
                                                          {"plugin", "p.so"},
                                                          {"seed", "18446744073709551615"},
                                                          {"trusted", "true"},
                                                          {"mmap", "true"}};
  for (const auto& [key, value] : settings) EXPECT_EQ(set(key, value)(nullptr), PLUMB_OK) << key;
  ASSERT_EQ(plumb_options_set_shape(options, "a", one_row, 2, nullptr), PLUMB_OK);
  const SessionOptions& got = options->session;
  EXPECT_EQ(got.seed, UINT64_MAX);
  EXPECT_TRUE(got.trusted && options->load.mmap);
  EXPECT_EQ(got.backends, (std::vector<std::string>{"Vulkan", "cpu"}));
  EXPECT_EQ(got.pinned_to_cpu, (std::vector<std::string>{"a,b", "c"}));
  EXPECT_TRUE(!got.allow_fallback && got.device == 1 && got.threads == 3 && got.precision == Precision::Float16);
  EXPECT_TRUE(got.isa == "scalar" && got.self_test && got.self_test_record == "r");
  EXPECT_TRUE(options->load.model_name == "net" && options->load.weights == "w");
  EXPECT_TRUE(got.plugins == std::vector<std::string>{"p.so"} && options->load.plugins == got.plugins);
  EXPECT_EQ(options->load.input_shapes.at("a"), (Shape{1, 2}));
  EXPECT_EQ(set("self-test", "false")(nullptr), PLUMB_OK);
  EXPECT_FALSE(got.self_test);
}

TEST_F(CApi, WrongOptionsAreNamed) {
  EXPECT_TRUE(fails(set("thread", "2"), "the nearest is 'threads'"));
  for (const char* count : {"", "-1", "2x", "99999999999"}) EXPECT_TRUE(fails(set("threads", count), "'threads'"));
  EXPECT_TRUE(fails(set("precision", "int8"), "neither 'fp32' nor 'fp16'"));
  EXPECT_TRUE(fails(set("backend", " ,"), "no backend"));
  ASSERT_EQ(set("backend", "vulcan")(nullptr), PLUMB_OK);
  plumb_session* other = session;
  EXPECT_TRUE(fails([&](plumb_error** e) { return plumb_session_create(model, options, &other, e); }, "'vulkan'"));
  EXPECT_EQ(other, nullptr);
}

TEST_F(CApi, WarningsReachTheCallbackAndItsExceptionsDoNotEscape) {
  const auto count_then_throw = [](void* context, const char* message) {
    if (++*static_cast<int*>(context) > 1) throw message;
  };
  int warnings = 0;
  ASSERT_EQ(plumb_options_on_warning(options, count_then_throw, &warnings, nullptr), PLUMB_OK);
  ASSERT_EQ(set("precision", "fp16")(nullptr), PLUMB_OK);
  const Call create = [&](plumb_error** error) {
    plumb_session_free(session);
    return plumb_session_create(model, options, &session, error);
  };
  EXPECT_EQ(create(nullptr), PLUMB_OK);
  EXPECT_EQ(warnings, 1);
  EXPECT_TRUE(fails(create, "callback", PLUMB_INTERNAL_ERROR));
}

TEST_F(CApi, WrongTensorsAreRefused) {
  const auto create = [&](plumb_dtype dtype, const Shape& shape) -> Call {
    return
        [=, this](plumb_error** e) { return plumb_tensor_create(dtype, shape.data(), shape.size(), &outputs[0], e); };
  };
  EXPECT_TRUE(fails(create(-1, {}), "not a plumb_dtype"));
  EXPECT_TRUE(fails(create(256, {}), "not a plumb_dtype"));
  EXPECT_TRUE(fails(create(PLUMB_INT8, {-1, 2}), "free dimension"));
  EXPECT_TRUE(fails(create(PLUMB_INT8, Shape(17, 1)), "rank 17", PLUMB_LIMIT_EXCEEDED));
  EXPECT_TRUE(fails(create(PLUMB_INT8, {1LL << 40, 1LL << 40}), "", PLUMB_LIMIT_EXCEEDED));
  alignas(float) char memory[12] = {};
  const auto borrow = [&](void* data, size_t size) -> Call {
    return [=, this](plumb_error** e) {
      return plumb_tensor_borrow(PLUMB_FLOAT32, one_row, 2, data, size, &outputs[0], e);
    };
  };
  EXPECT_TRUE(fails(borrow(memory, 2), "takes 8"));
  EXPECT_TRUE(fails(borrow(memory + 1, 8), "aligned"));
  EXPECT_TRUE(fails(borrow(nullptr, 8), "null"));
  ASSERT_EQ(create(PLUMB_FLOAT32, {})(nullptr), PLUMB_OK);
  EXPECT_EQ(values(outputs[0]), Floats{0});
}

TEST_F(CApi, WrongFilesGiveTheirStatus) {
  plumb_model* other = nullptr;
  const auto from = [&](size_t size, const char* name) -> Call {
    return [&, size, name](plumb_error** e) { return plumb_model_from_bytes(file.data(), size, name, &other, e); };
  };
  EXPECT_TRUE(fails(from(file.size() - 1, nullptr), "", PLUMB_INVALID_MODEL));
  EXPECT_TRUE(fails(from(file.size(), "other"), "'net'"));
  EXPECT_TRUE(
      fails([&](plumb_error** e) { return plumb_model_open("absent", "", &other, e); }, "'absent'", PLUMB_IO_ERROR));
}

TEST_F(CApi, NullArgumentsAreErrors) {
  plumb_model* new_model = nullptr;
  plumb_session* new_session = nullptr;
  plumb_tensor** results = outputs.data();
  const auto ignore = [](void*, const char*) {};
  const Call calls[] = {
      [&](plumb_error** e) { return plumb_options_create(nullptr, e); },
      [&](plumb_error** e) { return plumb_options_set(nullptr, "threads", "1", e); },
      set(nullptr, "1"),
      set("threads", nullptr),
      [&](plumb_error** e) { return plumb_options_set_shape(nullptr, "a", one_row, 2, e); },
      [&](plumb_error** e) { return plumb_options_set_shape(options, nullptr, one_row, 2, e); },
      [&](plumb_error** e) { return plumb_options_set_shape(options, "a", nullptr, 2, e); },
      [&](plumb_error** e) { return plumb_options_on_warning(nullptr, ignore, nullptr, e); },
      [&](plumb_error** e) { return plumb_options_on_warning(options, nullptr, nullptr, e); },
      [&](plumb_error** e) { return plumb_tensor_create(PLUMB_INT8, nullptr, 2, results, e); },
      [&](plumb_error** e) { return plumb_tensor_create(PLUMB_INT8, one_row, 2, nullptr, e); },
      [&](plumb_error** e) { return plumb_model_open(nullptr, nullptr, &new_model, e); },
      [&](plumb_error** e) { return plumb_model_open("absent", nullptr, nullptr, e); },
      [&](plumb_error** e) { return plumb_model_from_bytes(nullptr, 64, nullptr, &new_model, e); },
      [&](plumb_error** e) { return plumb_session_create(nullptr, options, &new_session, e); },
      [&](plumb_error** e) { return plumb_session_create(model, options, nullptr, e); },
      [&](plumb_error** e) { return plumb_session_run(nullptr, inputs.data(), 2, results, 2, e); },
      [&](plumb_error** e) { return plumb_session_run(session, nullptr, 2, results, 2, e); },
      [&](plumb_error** e) { return plumb_session_run_named(session, nullptr, inputs.data(), 2, results, 2, e); },
      [&](plumb_error** e) { return plumb_session_reset_variables(nullptr, e); }};
  for (const Call& call : calls) EXPECT_TRUE(fails(call, "is null")) << &call - calls;
}

TEST(CAccessors, GiveNothingForNullHandles) {
  EXPECT_TRUE(!plumb_model_name(nullptr) && !plumb_model_input(nullptr, 0) && !plumb_model_output(nullptr, 0));
  EXPECT_TRUE(!plumb_info_name(nullptr) && !plumb_info_symbol(nullptr, 0));
  EXPECT_TRUE(!plumb_tensor_shape(nullptr) && !plumb_tensor_data(nullptr));
  for (const size_t count : {plumb_model_input_count(nullptr), plumb_model_output_count(nullptr),
                             plumb_tensor_rank(nullptr), plumb_tensor_size(nullptr), plumb_tensor_byte_size(nullptr),
                             plumb_info_quantization(nullptr, nullptr, nullptr, nullptr)}) {
    EXPECT_EQ(count, 0U);
  }
  EXPECT_TRUE(plumb_tensor_dtype(nullptr) == -1 && plumb_info_dtype(nullptr) == -1);
  EXPECT_TRUE(plumb_info_rank(nullptr) == -1 && plumb_info_dim(nullptr, 0) == -1);
}

TEST(CAccessors, DescribeTheSignature) {
  Network network = network_of(arithmetic_model());
  network.signature.inputs[0] = {"b", DType::Int8, {{{-1, "batch"}, {2}}}, Quantization{{0.5F, 2}, {3, -4}, 1}};
  network.signature.inputs[1].shape.reset();
  const plumb_model model{make_model(network)};
  const plumb_tensor_info* first = plumb_model_input(&model, 0);
  EXPECT_STREQ(plumb_info_name(first), "b");
  EXPECT_EQ(plumb_info_dtype(first), PLUMB_INT8);
  EXPECT_EQ(
      (Shape{plumb_info_rank(first), plumb_info_dim(first, 0), plumb_info_dim(first, 1), plumb_info_dim(first, 2)}),
      (Shape{2, -1, 2, -1}));
  EXPECT_STREQ(plumb_info_symbol(first, 0), "batch");
  EXPECT_STREQ(plumb_info_symbol(first, 1), nullptr);
  const float* scales = nullptr;
  const int32_t* zero_points = nullptr;
  int64_t axis = 0;
  ASSERT_EQ(plumb_info_quantization(first, &scales, &zero_points, &axis), 2U);
  EXPECT_TRUE(scales[1] == 2 && zero_points[1] == -4 && axis == 1);
  EXPECT_EQ(plumb_info_rank(plumb_model_input(&model, 1)), -1);
  EXPECT_STREQ(plumb_info_name(plumb_model_output(&model, 1)), "y1");
  EXPECT_TRUE(!plumb_model_input(&model, 2) && !plumb_model_output(&model, 2));
}

TEST(CAccessors, NameTheTypesAndTheVersion) {
  const plumb_dtype dtypes[] = {PLUMB_FLOAT32, PLUMB_FLOAT16, PLUMB_BFLOAT16, PLUMB_FLOAT64, PLUMB_INT8,
                                PLUMB_INT16,   PLUMB_INT32,   PLUMB_INT64,    PLUMB_UINT8,   PLUMB_UINT16,
                                PLUMB_UINT32,  PLUMB_UINT64,  PLUMB_BOOL};
  std::string names;
  for (const plumb_dtype dtype : dtypes) names += std::string(plumb_dtype_name(dtype)) + " ";
  EXPECT_EQ(names, "float32 float16 bfloat16 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool ");
  EXPECT_STREQ(plumb_dtype_name(dtype_count), nullptr);
  EXPECT_EQ(plumb_version(), version());
}

}  // namespace
}  // namespace plumb::test
