/* The periodic activation y = x + sin(a * x)^2 / a as a custom operator, where `a` is the attribute "frequency". */

#include <math.h>
#include <plumb/plugin.h>
#include <string.h>

/* 1 if the node has none, and NaN if it is not one real number. */
static double frequency_of(const plumb_plugin_node* node) {
  for (size_t i = 0; i < node->attribute_count; ++i) {
    const plumb_plugin_attribute* attribute = node->attributes[i];
    if (strcmp(attribute->name, "frequency") != 0) continue;
    return attribute->kind == PLUMB_PLUGIN_REALS && attribute->count == 1 ? attribute->reals[0] : NAN;
  }
  return 1;
}

static const char* infer(const plumb_plugin_node* node, plumb_plugin_type* outputs) {
  if (node->input_count != 1 || node->output_count != 1) return "Snake has one input and one output";
  if (node->inputs[0]->type.dtype != PLUMB_PLUGIN_FLOAT32) return "Snake takes float32";
  if (!(frequency_of(node) > 0)) return "'frequency' must be a positive real number";
  outputs[0] = node->inputs[0]->type;
  return NULL;
}

static const char* run(const plumb_plugin_node* node, void* const* outputs) {
  const plumb_plugin_tensor* input = node->inputs[0];
  const float* x = input->data;
  float* y = outputs[0];
  const float frequency = (float)frequency_of(node);
  int64_t count = 1;
  for (int axis = 0; axis < input->type.rank; ++axis) count *= input->type.shape[axis];
  for (int64_t i = 0; i < count; ++i) {
    const float wave = sinf(frequency * x[i]);
    y[i] = x[i] + wave * wave / frequency;
  }
  return NULL;
}

static const plumb_plugin_operator for_onnx = {sizeof(plumb_plugin_operator), "com.example.Snake", infer, run};
static const plumb_plugin_operator for_tflite = {sizeof(plumb_plugin_operator), "Snake", infer, run};
static const plumb_plugin_operator* const operators[] = {&for_onnx, &for_tflite};

static const plumb_plugin plugin = {
    .size = sizeof(plumb_plugin), .abi_version = PLUMB_PLUGIN_ABI_VERSION, .operator_count = 2, .operators = operators};

const plumb_plugin* plumb_plugin_entry(uint32_t abi_version) {
  (void)abi_version;
  return &plugin;
}
