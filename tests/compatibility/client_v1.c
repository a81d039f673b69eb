// A program against the first C API, which calls each of its functions. It classifies the four images on stdin with
// fashion-v1.plumb, and prints the probabilities. With WITH_COMPILER it first compiles that file into argv[1].

#include <plumb/c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition)
#define MUST(call) check((call) == PLUMB_OK, #call)

static plumb_error* error;

static void check(int holds, const char* text) {
  if (holds) return;
  fprintf(stderr, "%s: %s\n", text, plumb_error_message(error));
  exit(1);
}

static int same(const char* a, const char* b) { return a != NULL && strcmp(a, b) == 0; }

static void count_warning(void* count, const char* message) { *(int*)count += message[0] != 0; }

/// Compiled programs hold these numbers.
static void check_constants(void) {
  const plumb_status statuses[] = {PLUMB_OK,       PLUMB_INVALID_ARGUMENT, PLUMB_INVALID_MODEL, PLUMB_UNSUPPORTED,
                                   PLUMB_IO_ERROR, PLUMB_LIMIT_EXCEEDED,   PLUMB_DEVICE_ERROR,  PLUMB_INTERNAL_ERROR};
  const plumb_dtype dtypes[] = {PLUMB_FLOAT32, PLUMB_FLOAT16, PLUMB_BFLOAT16, PLUMB_FLOAT64, PLUMB_INT8,
                                PLUMB_INT16,   PLUMB_INT32,   PLUMB_INT64,    PLUMB_UINT8,   PLUMB_UINT16,
                                PLUMB_UINT32,  PLUMB_UINT64,  PLUMB_BOOL};
  for (int i = 0; i < 8; ++i) CHECK(statuses[i] == i);
  for (int i = 0; i < 13; ++i) CHECK(dtypes[i] == i);
  CHECK(sizeof(plumb_status) == 4 && sizeof(plumb_dtype) == 4);
  CHECK(same(plumb_dtype_name(PLUMB_UINT8), "uint8") && strchr(plumb_version(), '.') != NULL);
}

static void check_option_keys(void) {
  const char* const settings[][2] = {{"backend", "vulkan,cpu"}, {"no-fallback", "true"}, {"device", "0"},
                                     {"threads", "2"},          {"precision", "fp16"},   {"isa", "scalar"},
                                     {"pin-cpu", "conv"},       {"self-test", "true"},   {"self-test-record", "r"},
                                     {"model-name", "net"},     {"weights", "w"}};
  plumb_options* options;
  MUST(plumb_options_create(&options, &error));
  for (int i = 0; i < 11; ++i) MUST(plumb_options_set(options, settings[i][0], settings[i][1], &error));
  plumb_options_free(options);
}

static void check_quantization(void) {
  plumb_model* model;
  CHECK(plumb_model_open("samples-v1.plumb", NULL, &model, &error) == PLUMB_INVALID_ARGUMENT && model == NULL);
  CHECK(strstr(plumb_error_message(error), "signed") != NULL);
  plumb_error_free(error);
  MUST(plumb_model_open("samples-v1.plumb", "signed", &model, &error));
  const float* scales;
  const int32_t* zero_points;
  int64_t axis;
  CHECK(plumb_info_quantization(plumb_model_input(model, 0), &scales, &zero_points, &axis) == 1);
  CHECK(scales[0] == 0.05F && zero_points[0] == 3 && axis == -1);
  plumb_model_free(model);
}

static float add_one(plumb_session* session) {
  const int64_t shape[] = {1, 3};
  float ones[] = {1, 1, 1};
  float sums[3];
  plumb_tensor *input, *output;
  MUST(plumb_tensor_borrow(PLUMB_FLOAT32, shape, 2, ones, sizeof ones, &input, &error));
  MUST(plumb_tensor_borrow(PLUMB_FLOAT32, shape, 2, sums, sizeof sums, &output, &error));
  MUST(plumb_session_run(session, &input, 1, &output, 1, &error));
  plumb_tensor_free(input);
  plumb_tensor_free(output);
  return sums[0];
}

static void check_variables(void) {
  static char bytes[1 << 16];
  FILE* file = fopen("samples-v1.plumb", "rb");
  CHECK(file != NULL);
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  plumb_model* model;
  plumb_session* session;
  MUST(plumb_model_from_bytes(bytes, size, "stream", &model, &error));
  memset(bytes, 0, size);
  MUST(plumb_session_create(model, NULL, &session, &error));
  const float first = add_one(session);
  CHECK(add_one(session) > first);
  MUST(plumb_session_reset_variables(session, &error));
  CHECK(add_one(session) == first);
  plumb_session_free(session);
  plumb_model_free(model);
}

static void check_interface(const plumb_model* model) {
  CHECK(same(plumb_model_name(model), "fashion_cnn"));
  CHECK(plumb_model_input_count(model) == 1 && plumb_model_output_count(model) == 1);
  const plumb_tensor_info* image = plumb_model_input(model, 0);
  CHECK(same(plumb_info_name(image), "image") && plumb_info_dtype(image) == PLUMB_FLOAT32);
  CHECK(plumb_info_rank(image) == 4 && plumb_info_dim(image, 3) == 28);
  CHECK(same(plumb_info_name(plumb_model_output(model, 0)), "probabilities"));
}

int main(int argc, char** argv) {
  CHECK(argc == 2 && argv[1][0] != 0);
  check_constants();
  check_option_keys();
  check_quantization();
  check_variables();

  const int64_t shape[] = {4, 1, 28, 28};
  const char* const path = "fashion-v1.plumb";
  int warnings = 0;
  plumb_options* options;
  MUST(plumb_options_create(&options, &error));
  MUST(plumb_options_set(options, "precision", "fp16", &error));
  MUST(plumb_options_set_shape(options, "image", shape, 4, &error));
  MUST(plumb_options_on_warning(options, count_warning, &warnings, &error));

  plumb_model* model;
#ifdef WITH_COMPILER
  CHECK(plumb_compile(NULL, 1, argv[1], NULL, NULL) == PLUMB_INVALID_ARGUMENT);
  CHECK(plumb_model_load(NULL, NULL, &model, NULL) == PLUMB_INVALID_ARGUMENT);
  MUST(plumb_compile(&path, 1, argv[1], options, &error));
  MUST(plumb_model_load(argv[1], NULL, &model, &error));
  CHECK(plumb_info_dim(plumb_model_input(model, 0), 0) == 4);
#else
  MUST(plumb_model_open(path, NULL, &model, &error));
  CHECK(same(plumb_info_symbol(plumb_model_input(model, 0), 0), "batch"));
#endif
  check_interface(model);

  plumb_session* session;
  plumb_tensor *images, *output = NULL;
  const char* const name = "image";
  MUST(plumb_session_create(model, options, &session, &error));
  CHECK(warnings == 1);
  MUST(plumb_tensor_create(PLUMB_FLOAT32, shape, 4, &images, &error));
  CHECK(fread(plumb_tensor_data(images), plumb_tensor_byte_size(images), 1, stdin) == 1);
  MUST(plumb_session_run_named(session, &name, &images, 1, &output, 1, &error));
  CHECK(plumb_tensor_dtype(output) == PLUMB_FLOAT32 && plumb_tensor_rank(output) == 2);
  CHECK(plumb_tensor_shape(output)[1] == 10);
  for (size_t i = 0; i < plumb_tensor_size(output); ++i) printf("%.9g\n", ((float*)plumb_tensor_data(output))[i]);

  plumb_options_free(options);
  plumb_model_free(model);
  plumb_session_free(session);
  plumb_tensor_free(images);
  plumb_tensor_free(output);
  return 0;
}
