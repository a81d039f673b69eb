#pragma once

// The C API, for C99 and later. No struct has a visible layout and options go by name, so programs keep working with
// later libraries without being compiled again.
//
// A function that can fail returns a status. Its last argument may be null; otherwise it receives null on success, and
// on failure an error that the caller frees. A handle that a failed call would have made is set to null.
// A null argument is an error, unless it is marked optional or is an array of length 0. Given a null handle, the
// functions that return no status return null, 0 or -1, and those that free do nothing.
// Handles may be freed in any order. Text and arrays that a function returns live as long as their handle.

#include <stddef.h>
#include <stdint.h>

#include "plumb/export.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t plumb_status;
enum {
  PLUMB_OK = 0,
  PLUMB_INVALID_ARGUMENT = 1,  ///< An argument, an option or an input tensor is wrong.
  PLUMB_INVALID_MODEL = 2,     ///< The model is damaged or contradicts itself.
  PLUMB_UNSUPPORTED = 3,       ///< The model is valid, but Plumb cannot run it.
  PLUMB_IO_ERROR = 4,          ///< A file cannot be read or written.
  PLUMB_LIMIT_EXCEEDED = 5,    ///< A stated limit, or the available memory, is too small.
  PLUMB_DEVICE_ERROR = 6,      ///< A backend is absent or its device failed.
  PLUMB_INTERNAL_ERROR = 7,    ///< A fault in Plumb.
  PLUMB_CANCELLED = 8          ///< The caller ended the run.
};

typedef int32_t plumb_dtype;
enum {
  PLUMB_FLOAT32 = 0,
  PLUMB_FLOAT16 = 1,
  PLUMB_BFLOAT16 = 2,
  PLUMB_FLOAT64 = 3,
  PLUMB_INT8 = 4,
  PLUMB_INT16 = 5,
  PLUMB_INT32 = 6,
  PLUMB_INT64 = 7,
  PLUMB_UINT8 = 8,
  PLUMB_UINT16 = 9,
  PLUMB_UINT32 = 10,
  PLUMB_UINT64 = 11,
  PLUMB_BOOL = 12  ///< One byte, 0 or 1.
};

typedef struct plumb_error plumb_error;
typedef struct plumb_options plumb_options;
/// A dense array, row-major in the order of its shape.
typedef struct plumb_tensor plumb_tensor;
/// Immutable: any number of threads and sessions may share it.
typedef struct plumb_model plumb_model;
/// An input or output as the source model declares it. It belongs to its model's handle.
typedef struct plumb_tensor_info plumb_tensor_info;
/// Holds all that a run changes. One thread at a time may use it.
typedef struct plumb_session plumb_session;
typedef struct plumb_generator plumb_generator;
/// Worker threads and GPU devices for several sessions, whose runs take turns.
typedef struct plumb_runtime plumb_runtime;
/// The devices that this machine has, of every backend.
typedef struct plumb_devices plumb_devices;
/// What `plumb_verify` found.
typedef struct plumb_report plumb_report;

/// The version of the library in use, such as "0.1.0".
PLUMB_API const char* plumb_version(void);
/// NumPy's name, such as "float32"; null if there is no such type.
PLUMB_API const char* plumb_dtype_name(plumb_dtype dtype);

// Errors

/// Names the file, node or tensor at fault. Never null: the error itself is null if no memory was left for it.
PLUMB_API const char* plumb_error_message(const plumb_error* error);
PLUMB_API void plumb_error_free(plumb_error* error);

// Options. The functions that take them copy what concerns them.

PLUMB_API plumb_status plumb_options_create(plumb_options** options, plumb_error** error);
/// `key` is one of the command's flags without its dashes, such as "threads" or "backend"; docs/c-api.md lists them.
PLUMB_API plumb_status plumb_options_set(plumb_options* options, const char* key, const char* value,
                                         plumb_error** error);
/// Fixes the free dimensions of an input, for `plumb_model_load` and `plumb_compile`.
PLUMB_API plumb_status plumb_options_set_shape(plumb_options* options, const char* input, const int64_t* shape,
                                               size_t rank, plumb_error** error);
/// `callback` is told once of each skipped backend, fallback and option without effect. `context` is optional.
PLUMB_API plumb_status plumb_options_on_warning(plumb_options* options,
                                                void (*callback)(void* context, const char* message), void* context,
                                                plumb_error** error);
/// Makes the sessions that are created with these options share `runtime`.
PLUMB_API plumb_status plumb_options_set_runtime(plumb_options* options, const plumb_runtime* runtime,
                                                 plumb_error** error);
PLUMB_API void plumb_options_free(plumb_options* options);

// Tensors

/// Makes a tensor of zeros.
PLUMB_API plumb_status plumb_tensor_create(plumb_dtype dtype, const int64_t* shape, size_t rank, plumb_tensor** tensor,
                                           plumb_error** error);
/// Uses the caller's memory without a copy. It must have exactly the tensor's size, and outlive the tensor.
PLUMB_API plumb_status plumb_tensor_borrow(plumb_dtype dtype, const int64_t* shape, size_t rank, void* data,
                                           size_t byte_size, plumb_tensor** tensor, plumb_error** error);
/// The same for memory that must not change. It serves as an input, and is refused as an output.
PLUMB_API plumb_status plumb_tensor_borrow_read_only(plumb_dtype dtype, const int64_t* shape, size_t rank,
                                                     const void* data, size_t byte_size, plumb_tensor** tensor,
                                                     plumb_error** error);
PLUMB_API plumb_dtype plumb_tensor_dtype(const plumb_tensor* tensor);
PLUMB_API size_t plumb_tensor_rank(const plumb_tensor* tensor);
PLUMB_API const int64_t* plumb_tensor_shape(const plumb_tensor* tensor);
/// The number of elements.
PLUMB_API size_t plumb_tensor_size(const plumb_tensor* tensor);
PLUMB_API size_t plumb_tensor_byte_size(const plumb_tensor* tensor);
PLUMB_API void* plumb_tensor_data(plumb_tensor* tensor);
PLUMB_API void plumb_tensor_free(plumb_tensor* tensor);

// Models

/// Reads a `.plumb` file and checks its hashes. `name` picks one model, and is optional if the file holds only one.
PLUMB_API plumb_status plumb_model_open(const char* path, const char* name, plumb_model** model, plumb_error** error);
/// For very large or shared models: uses the file's pages in place, and does not check the weights. Nobody may write
/// into the file while it is in use; replace it by renaming.
PLUMB_API plumb_status plumb_model_map(const char* path, const char* name, plumb_model** model, plumb_error** error);
/// These two for a part of an open file, such as an asset in an APK. The descriptor stays the caller's. A part that
/// does not start at a multiple of 64 bytes is copied, not mapped.
PLUMB_API plumb_status plumb_model_open_descriptor(int descriptor, uint64_t offset, uint64_t byte_size,
                                                   const char* name, plumb_model** model, plumb_error** error);
PLUMB_API plumb_status plumb_model_map_descriptor(int descriptor, uint64_t offset, uint64_t byte_size, const char* name,
                                                  plumb_model** model, plumb_error** error);
/// `plumb_model_open` for a file in memory, which is copied.
PLUMB_API plumb_status plumb_model_from_bytes(const void* bytes, size_t byte_size, const char* name,
                                              plumb_model** model, plumb_error** error);
/// The same without a copy. The bytes must be aligned to 64, and stay unchanged while the model or a session of it
/// lives.
PLUMB_API plumb_status plumb_model_borrow_bytes(const void* bytes, size_t byte_size, const char* name,
                                                plumb_model** model, plumb_error** error);
PLUMB_API const char* plumb_model_name(const plumb_model* model);
PLUMB_API size_t plumb_model_input_count(const plumb_model* model);
PLUMB_API size_t plumb_model_output_count(const plumb_model* model);
/// In declared order; null past the end.
PLUMB_API const plumb_tensor_info* plumb_model_input(const plumb_model* model, size_t index);
PLUMB_API const plumb_tensor_info* plumb_model_output(const plumb_model* model, size_t index);
PLUMB_API void plumb_model_free(plumb_model* model);

PLUMB_API const char* plumb_info_name(const plumb_tensor_info* info);
PLUMB_API plumb_dtype plumb_info_dtype(const plumb_tensor_info* info);
/// -1 if the model does not declare it.
PLUMB_API int32_t plumb_info_rank(const plumb_tensor_info* info);
/// -1 for a free dimension, and past the end.
PLUMB_API int64_t plumb_info_dim(const plumb_tensor_info* info, size_t axis);
/// A free dimension's name, such as "batch"; null if it has none.
PLUMB_API const char* plumb_info_symbol(const plumb_tensor_info* info, size_t axis);
/// real = (stored - zero_point) * scale. Returns the length of both arrays: 0 if the tensor is not quantised, and
/// more than 1 for an entry at each index of `axis`, which is otherwise -1. The last three arguments are optional.
PLUMB_API size_t plumb_info_quantization(const plumb_tensor_info* info, const float** scales,
                                         const int32_t** zero_points, int64_t* axis);

// Devices

/// `options` is optional, and may name plugins.
PLUMB_API plumb_status plumb_devices_list(const plumb_options* options, plumb_devices** devices, plumb_error** error);
PLUMB_API size_t plumb_devices_count(const plumb_devices* devices);
/// The values of the options "backend" and "device" that choose a device, and its name. Null or -1 past the end.
PLUMB_API const char* plumb_devices_backend(const plumb_devices* devices, size_t position);
PLUMB_API int32_t plumb_devices_index(const plumb_devices* devices, size_t position);
PLUMB_API const char* plumb_devices_name(const plumb_devices* devices, size_t position);
PLUMB_API void plumb_devices_free(plumb_devices* devices);

// Sessions

/// `threads` is for the sessions that set none; 0 takes the physical performance cores.
PLUMB_API plumb_status plumb_runtime_create(int32_t threads, plumb_runtime** runtime, plumb_error** error);
PLUMB_API void plumb_runtime_free(plumb_runtime* runtime);

/// `options` is optional.
PLUMB_API plumb_status plumb_session_create(const plumb_model* model, const plumb_options* options,
                                            plumb_session** session, plumb_error** error);
/// Takes the inputs and gives all the outputs in declared order. A null entry of `outputs` receives a new tensor, which
/// the caller frees. Any other is written in place if it has the result's type and shape and overlaps no input; if not,
/// its shape and data are replaced, or, if it is borrowed, the call fails. A failed call leaves the entries as they
/// were, but not their elements.
PLUMB_API plumb_status plumb_session_run(plumb_session* session, plumb_tensor* const* inputs, size_t input_count,
                                         plumb_tensor** outputs, size_t output_count, plumb_error** error);
/// The same with a name for each input, in any order. Stored values that the model lets a caller replace go by name
/// too.
PLUMB_API plumb_status plumb_session_run_named(plumb_session* session, const char* const* names,
                                               plumb_tensor* const* inputs, size_t input_count, plumb_tensor** outputs,
                                               size_t output_count, plumb_error** error);
/// Plans for inputs like these, so that the first run need not.
PLUMB_API plumb_status plumb_session_prepare(plumb_session* session, plumb_tensor* const* inputs, size_t input_count,
                                             plumb_error** error);
/// Makes the run that is in progress, if there is one, return `PLUMB_CANCELLED` when its current step ends. Any thread
/// or signal handler may call it.
PLUMB_API void plumb_session_cancel(plumb_session* session);
/// Gives the variables that a streaming model keeps between runs their initial values again.
PLUMB_API plumb_status plumb_session_reset_variables(plumb_session* session, plumb_error** error);
PLUMB_API void plumb_session_free(plumb_session* session);

// Language models. A call that fails leaves the sequence of tokens as it was.

/// How the next token is chosen, as in `plumb::Sampling`. A member that is 0 takes its default, so all zeros choose the
/// likeliest token. The option "seed" fixes the draws.
typedef struct plumb_sampling {
  double temperature;
  int64_t top_k;
  double top_p;
  double min_p;
  double repetition_penalty;
  const int64_t* suppressed;
  size_t suppressed_count;
} plumb_sampling;

/// `options` is optional. It may also set "capacity" and "cache-precision".
PLUMB_API plumb_status plumb_generator_create(const plumb_model* model, const plumb_options* options,
                                              plumb_generator** generator, plumb_error** error);
/// Appends tokens. The logits of the next one last until the next call; both places for them are optional.
PLUMB_API plumb_status plumb_generator_feed(plumb_generator* generator, const int64_t* tokens, size_t token_count,
                                            const float** logits, size_t* logit_count, plumb_error** error);
/// Chooses the next token and appends it, so that calling it in a loop streams text. `sampling` is optional.
PLUMB_API plumb_status plumb_generator_next(plumb_generator* generator, const plumb_sampling* sampling, int64_t* token,
                                            plumb_error** error);
/// Starts a new sequence.
PLUMB_API plumb_status plumb_generator_reset(plumb_generator* generator, plumb_error** error);
/// Keeps only the first `length` tokens.
PLUMB_API plumb_status plumb_generator_truncate(plumb_generator* generator, size_t length, plumb_error** error);
/// For the decoder of an encoder-decoder: starts a new sequence, which attends to this output of the encoder.
PLUMB_API plumb_status plumb_generator_attend_to(plumb_generator* generator, const plumb_tensor* encoder_output,
                                                 plumb_error** error);
/// As `plumb_session_cancel`.
PLUMB_API void plumb_generator_cancel(plumb_generator* generator);
PLUMB_API void plumb_generator_free(plumb_generator* generator);

// In the compiler library only. Files are recognised by their content, and `options` is optional.

/// Turns a source file, such as ONNX, or a `.plumb` file into an optimised model.
PLUMB_API plumb_status plumb_model_load(const char* path, const plumb_options* options, plumb_model** model,
                                        plumb_error** error);
/// The same for a file in memory, which is not needed afterwards.
PLUMB_API plumb_status plumb_model_load_bytes(const void* bytes, size_t byte_size, const plumb_options* options,
                                              plumb_model** model, plumb_error** error);
/// Writes the models of all `sources` into one `.plumb` file. On failure an existing `output` is left as it was.
PLUMB_API plumb_status plumb_compile(const char* const* sources, size_t source_count, const char* output,
                                     const plumb_options* options, plumb_error** error);
/// Quantises one model. `samples` holds `sample_count` rows of `input_count` tensors, in the order of `names`. If an
/// output cannot keep `min_sqnr_db` (usually 20), it fails with `PLUMB_INVALID_ARGUMENT` and writes nothing.
PLUMB_API plumb_status plumb_compile_int8(const char* source, const char* output, const char* const* names,
                                          size_t input_count, plumb_tensor* const* samples, size_t sample_count,
                                          double min_sqnr_db, const plumb_options* options, plumb_error** error);

/// Checks a model step by step, as the command does. `against` is optional. Without inputs it takes those of a stored
/// self-test, or random ones. A model that fails the check still gives `PLUMB_OK`: ask the report.
PLUMB_API plumb_status plumb_verify(const char* path, const char* against, const char* const* names,
                                    plumb_tensor* const* inputs, size_t input_count, const plumb_options* options,
                                    plumb_report** report, plumb_error** error);
/// 1 if the check passed, otherwise 0.
PLUMB_API int32_t plumb_report_ok(const plumb_report* report);
/// The document that `plumb verify --json` prints.
PLUMB_API const char* plumb_report_json(const plumb_report* report);
PLUMB_API void plumb_report_free(plumb_report* report);

#ifdef __cplusplus
}
#endif
