/* Plumb's plugin ABI, in C99. A plugin is a shared library that defines `plumb_plugin_entry`, and adds backends and
 * custom operators. It links nothing of Plumb. See docs/plugins.md.
 *
 * - A struct that begins with `size` may gain members at its end. Its writer sets `size` to its `sizeof`, and the
 *   reader takes members past that as absent. Lists of such structs are lists of pointers.
 * - A function that returns `const char*` gives NULL for success, or else the reason, which Plumb copies at once.
 *   No C++ exception may leave a plugin.
 * - What Plumb passes is valid only during the call, unless a comment says otherwise.
 * - One thread at a time uses a backend instance and its steps. All else may be called from several at once.
 */
#ifndef PLUMB_PLUGIN_H
#define PLUMB_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Changes only if a plugin built for the previous number would break. */
#define PLUMB_PLUGIN_ABI_VERSION 1
#define PLUMB_PLUGIN_MAX_RANK 16

/* Element types. A bool is one byte, 0 or 1. */
enum {
  PLUMB_PLUGIN_FLOAT32 = 0,
  PLUMB_PLUGIN_FLOAT16 = 1,
  PLUMB_PLUGIN_BFLOAT16 = 2,
  PLUMB_PLUGIN_FLOAT64 = 3,
  PLUMB_PLUGIN_INT8 = 4,
  PLUMB_PLUGIN_INT16 = 5,
  PLUMB_PLUGIN_INT32 = 6,
  PLUMB_PLUGIN_INT64 = 7,
  PLUMB_PLUGIN_UINT8 = 8,
  PLUMB_PLUGIN_UINT16 = 9,
  PLUMB_PLUGIN_UINT32 = 10,
  PLUMB_PLUGIN_UINT64 = 11,
  PLUMB_PLUGIN_BOOL = 12
};

/* In an operator's `infer`, and nowhere else, the rank or an extent may be -1, for unknown. */
typedef struct plumb_plugin_type {
  int32_t dtype;
  int32_t rank;
  int64_t shape[PLUMB_PLUGIN_MAX_RANK];
} plumb_plugin_type;

/* Elements are dense and row-major, in host memory. Within one call, one address means one tensor. */
typedef struct plumb_plugin_tensor {
  size_t size;
  plumb_plugin_type type;
  /* NULL if the elements are not known. A backend's `compile` gets those of every constant; its other functions get
   * those of all but the filters and matrices of float32 layers. */
  const void* data;
  /* For backends: whether it is the same in every run. */
  int32_t is_constant;
  /* For `step_size`: how many node inputs read it, plus one if it is needed after these nodes. */
  int32_t readers;
} plumb_plugin_tensor;

enum { PLUMB_PLUGIN_INTS = 0, PLUMB_PLUGIN_REALS = 1, PLUMB_PLUGIN_TEXT = 2 };

/* A single number is a list of one, and a flag is 0 or 1. Only the pointer of its kind is set. */
typedef struct plumb_plugin_attribute {
  size_t size;
  const char* name;
  int32_t kind;
  size_t count; /* Numbers, or the bytes of the text without the zero that follows them. */
  const int64_t* ints;
  const double* reals;
  const char* text;
} plumb_plugin_attribute;

typedef struct plumb_plugin_node {
  size_t size;
  const char* op;        /* A core operator such as "Conv", or "Custom". */
  const char* custom_op; /* The custom operator's name, or else NULL. */
  size_t input_count;
  const plumb_plugin_tensor* const* inputs; /* NULL for an input that is left out. */
  size_t output_count;
  const plumb_plugin_tensor* const* outputs;
  size_t attribute_count;
  const plumb_plugin_attribute* const* attributes;
} plumb_plugin_node;

/* The nodes of one step, in running order. `inputs` and `outputs` give the order of the buffers in `run`. */
typedef struct plumb_plugin_graph {
  size_t size;
  size_t node_count;
  const plumb_plugin_node* const* nodes;
  size_t input_count;
  const plumb_plugin_tensor* const* inputs; /* What the nodes read from outside, constants aside. */
  size_t output_count;
  const plumb_plugin_tensor* const* outputs; /* Those of their results that are needed later. */
} plumb_plugin_graph;

typedef struct plumb_plugin_options {
  size_t size;
  int32_t device;
  int32_t threads; /* The most host threads that a run may use. */
  int32_t float16; /* Whether a step may keep its inner float32 tensors as float16. */
} plumb_plugin_options;

typedef struct plumb_plugin_backend {
  size_t size;
  const char* name; /* For `-b`: up to 32 of a-z, 0-9, '_' and '-'. */
  int32_t has_float16;

  /* Optional. Why this machine cannot run the backend, or NULL if it can. */
  const char* (*absence)(void);
  /* The name of a device, with its driver's version, or NULL past the last. */
  const char* (*device_name)(int32_t index);

  /* An instance serves one session, and outlives its steps. */
  const char* (*create)(const plumb_plugin_options* options, void** instance);
  void (*destroy)(void* instance);

  /* NULL claims the node. Refuse every operator and kind that you do not know: later versions of Plumb have more. */
  const char* (*refusal)(void* instance, const plumb_plugin_node* node);
  /* Optional. How many of these claimed nodes, from the first on, make one step: 1 to `count`. Without it, all do. */
  size_t (*step_size)(void* instance, const plumb_plugin_node* const* nodes, size_t count);

  const char* (*compile)(void* instance, const plumb_plugin_graph* graph, void** step);
  /* Returns when the outputs are written. No output overlaps another buffer; each is aligned for its element type. */
  const char* (*run)(void* step, const void* const* inputs, void* const* outputs);
  void (*release)(void* step);

  /* Optional, as a pair. `save` gives bytes that the plugin owns, and that Plumb copies at once into the artifact. */
  const char* (*save)(void* step, const void** blob, size_t* blob_size);
  /* Stands in for `compile`, with the bytes that were saved for the same nodes, shapes and constants. They are aligned
   * to 64 bytes, and last as long as the step. They may come from another machine or another version of the plugin:
   * if this fails, Plumb warns and calls `compile`. */
  const char* (*load)(void* instance, const plumb_plugin_graph* graph, const void* blob, size_t blob_size, void** step);
} plumb_plugin_backend;

/* The same inputs must give the same outputs, since Plumb computes constant nodes ahead and merges equal ones. */
typedef struct plumb_plugin_operator {
  size_t size;
  const char* name; /* "domain.OpType" for ONNX, and the custom code for TFLite. */
  /* Checks the node and fills in `node->output_count` types; `node->outputs` is NULL. It is called again before each
   * `run`, with all the inputs' elements, and must then leave nothing unknown. */
  const char* (*infer)(const plumb_plugin_node* node, plumb_plugin_type* outputs);
  const char* (*run)(const plumb_plugin_node* node, void* const* outputs);
} plumb_plugin_operator;

typedef struct plumb_plugin {
  size_t size;
  uint32_t abi_version; /* PLUMB_PLUGIN_ABI_VERSION */
  size_t backend_count;
  const plumb_plugin_backend* const* backends;
  size_t operator_count;
  const plumb_plugin_operator* const* operators;
} plumb_plugin;

/* The plugin's one symbol. It gets Plumb's ABI version, and may be called many times. What it returns must stay valid:
 * Plumb never unloads a plugin. */
#if defined(_WIN32)
__declspec(dllexport)
#elif defined(__GNUC__)
__attribute__((visibility("default")))
#endif
    const plumb_plugin* plumb_plugin_entry(uint32_t abi_version);

#ifdef __cplusplus
}
#endif

#endif
