// classify MODEL.plumb IMAGE: prints the likeliest class of a grey image, with the runtime library alone.

#include <plumb/c_api.h>
#include <stb_image.h>
#include <stdio.h>

static void print_warning(void* context, const char* message) {
  (void)context;
  fprintf(stderr, "warning: %s\n", message);
}

static plumb_status open_session(const char* path, plumb_session** session, plumb_error** error) {
  plumb_model* model = NULL;
  plumb_options* options = NULL;
  plumb_status status = plumb_model_open(path, NULL, &model, error);
  if (status == PLUMB_OK) status = plumb_options_create(&options, error);
  if (status == PLUMB_OK) status = plumb_options_set(options, "threads", "1", error);
  if (status == PLUMB_OK) status = plumb_options_on_warning(options, print_warning, NULL, error);
  if (status == PLUMB_OK) status = plumb_session_create(model, options, session, error);
  // The session keeps what it needs of both.
  plumb_options_free(options);
  plumb_model_free(model);
  return status;
}

static plumb_status score(plumb_session* session, const unsigned char* pixels, int width, int height,
                          plumb_tensor** scores, plumb_error** error) {
  const int64_t shape[] = {1, 1, height, width};
  plumb_tensor* image = NULL;
  plumb_status status = plumb_tensor_create(PLUMB_FLOAT32, shape, 4, &image, error);
  if (status != PLUMB_OK) return status;
  float* values = plumb_tensor_data(image);
  for (size_t i = 0; i < plumb_tensor_size(image); ++i) values[i] = (float)pixels[i] / 255;
  status = plumb_session_run(session, &image, 1, scores, 1, error);
  plumb_tensor_free(image);
  return status;
}

static int print_best(plumb_tensor* scores) {
  if (plumb_tensor_dtype(scores) != PLUMB_FLOAT32 || plumb_tensor_size(scores) == 0) {
    fprintf(stderr, "error: the model gives no float32 scores\n");
    return 2;
  }
  const float* values = plumb_tensor_data(scores);
  size_t best = 0;
  for (size_t i = 1; i < plumb_tensor_size(scores); ++i) {
    if (values[i] > values[best]) best = i;
  }
  printf("class %zu, score %.3f\n", best, values[best]);
  return 0;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: classify MODEL.plumb IMAGE\n");
    return 2;
  }
  int width = 0;
  int height = 0;
  unsigned char* pixels = stbi_load(argv[2], &width, &height, NULL, 1);
  if (pixels == NULL) {
    fprintf(stderr, "error: cannot read '%s': %s\n", argv[2], stbi_failure_reason());
    return 2;
  }

  plumb_session* session = NULL;
  plumb_tensor* scores = NULL;
  plumb_error* error = NULL;
  plumb_status status = open_session(argv[1], &session, &error);
  if (status == PLUMB_OK) status = score(session, pixels, width, height, &scores, &error);
  if (status != PLUMB_OK) fprintf(stderr, "error: %s\n", plumb_error_message(error));
  const int exit_status = status == PLUMB_OK ? print_best(scores) : 2;

  plumb_error_free(error);
  plumb_tensor_free(scores);
  plumb_session_free(session);
  stbi_image_free(pixels);
  return exit_status;
}
