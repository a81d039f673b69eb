#include "layer.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <stdexcept>
#include <string>
#include <string_view>

namespace onednn {
namespace {

using Dims = dnnl::memory::dims;
using Desc = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
using Node = plumb_plugin_node;

constexpr auto f32 = dnnl::memory::data_type::f32;
constexpr auto inference = dnnl::prop_kind::forward_inference;

void require(bool holds, const char* reason) {
  if (!holds) throw std::runtime_error(reason);
}

const plumb_plugin_attribute& attribute(const Node& node, std::string_view name) {
  for (size_t i = 0; i < node.attribute_count; ++i) {
    if (node.attributes[i]->name == name) return *node.attributes[i];
  }
  throw std::runtime_error("it has no attribute " + std::string(name));
}

Dims ints(const Node& node, std::string_view name) {
  const plumb_plugin_attribute& list = attribute(node, name);
  return {list.ints, list.ints + list.count};
}
bool flag(const Node& node, std::string_view name) { return attribute(node, name).ints[0] != 0; }
float real(const Node& node, std::string_view name) { return static_cast<float>(attribute(node, name).reals[0]); }
std::string_view text(const Node& node, std::string_view name) { return attribute(node, name).text; }

Dims shape_of(const plumb_plugin_tensor* tensor) {
  return {tensor->type.shape, tensor->type.shape + tensor->type.rank};
}

int64_t count_of(const plumb_plugin_tensor* tensor) {
  const Dims shape = shape_of(tensor);
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

Desc row_major(const Dims& shape) {
  Dims strides(shape.size(), 1);
  for (size_t axis = shape.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return {shape, f32, strides};
}

Desc flat(const plumb_plugin_tensor* tensor) { return row_major({count_of(tensor)}); }

/// oneDNN names the axes [N, C, H, W] however they are stored.
Desc image(const Node& node, const plumb_plugin_tensor* tensor) {
  const Dims shape = shape_of(tensor);
  require(shape.size() == 4, "only windows over two axes are supported");
  if (text(node, "layout") == "channels_first") return {shape, f32, Tag::nchw};
  require(text(node, "layout") == "channels_last", "the layout is not supported");
  return {{shape[0], shape[3], shape[1], shape[2]}, f32, Tag::nhwc};
}

struct Window {
  Dims strides;
  Dims gaps;  ///< oneDNN's dilation: one less than Plumb's.
  Dims before;
  Dims after;
};

/// The padding at the end follows from the output's extent, which also covers `ceil_mode`.
Window window_of(const Node& node, const Desc& in, const Desc& out, const Dims& kernel) {
  Window window{ints(node, "strides"), ints(node, "dilations"), ints(node, "pads_begin"), Dims(2)};
  const std::string_view padding = text(node, "padding");
  require(padding == "explicit" || padding == "same_upper" || padding == "same_lower", "the padding is not supported");
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t reach = (kernel[axis] - 1) * window.gaps[axis] + 1;
    const int64_t covered = (out.dims()[axis + 2] - 1) * window.strides[axis] + reach;
    const int64_t total = std::max<int64_t>(covered - in.dims()[axis + 2], 0);
    if (padding == "same_upper") window.before[axis] = total / 2;
    if (padding == "same_lower") window.before[axis] = total - total / 2;
    window.after[axis] = std::max<int64_t>(total - window.before[axis], 0);
    --window.gaps[axis];
  }
  return window;
}

struct Activation {
  dnnl::algorithm algorithm;
  float alpha = 0;
  float beta = 0;
};

Activation activation_of(const Node& node) {
  require(std::string_view(node.op) == "Unary", "it is no activation");
  const std::string_view kind = text(node, "kind");
  if (kind == "relu") return {dnnl::algorithm::eltwise_relu};
  if (kind == "leaky_relu") return {dnnl::algorithm::eltwise_relu, real(node, "alpha")};
  if (kind == "clip") return {dnnl::algorithm::eltwise_clip, real(node, "alpha"), real(node, "beta")};
  if (kind == "sigmoid") return {dnnl::algorithm::eltwise_logistic};
  if (kind == "silu") return {dnnl::algorithm::eltwise_swish, 1};
  if (kind == "tanh") return {dnnl::algorithm::eltwise_tanh};
  if (kind == "gelu") return {dnnl::algorithm::eltwise_gelu_erf};
  throw std::runtime_error("the function " + std::string(kind) + " is not supported");
}

/// One node, and what its primitive is made with.
struct Job {
  const dnnl::engine& engine;
  const Node& node;
  const plumb_plugin_tensor* result;  ///< The activation's, if there is one.
  dnnl::primitive_attr attributes;

  template <class Primitive>
  dnnl::primitive_desc make(const typename Primitive::desc& description) const {
    const typename Primitive::primitive_desc made(description, attributes, engine, /*allow_empty=*/true);
    require(static_cast<bool>(made), "oneDNN has no kernel for it");
    return made;
  }
};

/// The arguments of a convolution or a dense layer.
Layer with_weights(const Job& job, const dnnl::primitive_desc& primitive, const Desc& in, const Desc& weights,
                   const Desc& out) {
  const Node& node = job.node;
  Layer layer{primitive,
              {{DNNL_ARG_SRC, node.inputs[0], in},
               {DNNL_ARG_WEIGHTS, node.inputs[1], weights},
               {DNNL_ARG_DST, job.result, out}}};
  if (node.input_count > 2) layer.arguments.push_back({DNNL_ARG_BIAS, node.inputs[2], flat(node.inputs[2])});
  return layer;
}

Desc bias_of(const Node& node) { return node.input_count > 2 ? flat(node.inputs[2]) : Desc(); }

Layer convolution(const Job& job) {
  const Node& node = job.node;
  require(node.inputs[1]->is_constant != 0, "its filter is not constant");
  const Desc in = image(node, node.inputs[0]);
  const Desc out = image(node, job.result);
  Dims filter = shape_of(node.inputs[1]);
  const Window window = window_of(node, in, out, {filter[2], filter[3]});
  if (const int64_t groups = ints(node, "groups")[0]; groups > 1) {
    filter[0] /= groups;
    filter.insert(filter.begin(), groups);
  }
  const dnnl::primitive_desc primitive = job.make<dnnl::convolution_forward>(
      {inference, dnnl::algorithm::convolution_direct, in, Desc(filter, f32, Tag::any), bias_of(node), out,
       window.strides, window.gaps, window.before, window.after});
  return with_weights(job, primitive, in, row_major(filter), out);
}

Layer dense(const Job& job) {
  const Node& node = job.node;
  const Dims matrix = shape_of(node.inputs[1]);
  require(node.inputs[1]->is_constant != 0 && matrix.size() == 2, "its second factor is not a constant matrix");
  const int64_t rows = count_of(node.inputs[0]) / matrix[0];
  const Desc in = row_major({rows, matrix[0]});
  const Desc out = row_major({rows, matrix[1]});
  const Dims weights = {matrix[1], matrix[0]};
  const dnnl::primitive_desc primitive =
      job.make<dnnl::inner_product_forward>({inference, in, Desc(weights, f32, Tag::any), bias_of(node), out});
  return with_weights(job, primitive, in, Desc(weights, f32, Tag::io), out);
}

Layer pooling(const Job& job) {
  const Node& node = job.node;
  const Desc in = image(node, node.inputs[0]);
  const Desc out = image(node, job.result);
  const Dims kernel = ints(node, "kernel");
  const Window window = window_of(node, in, out, kernel);
  require(window.gaps == Dims(2), "dilated pooling is not supported");
  dnnl::algorithm algorithm = dnnl::algorithm::pooling_max;
  if (text(node, "kind") != "max") {
    const bool counts_padding = flag(node, "count_padding");
    require(text(node, "kind") == "average" && !(counts_padding && flag(node, "ceil_mode")),
            "this kind of pooling is not supported");
    algorithm =
        counts_padding ? dnnl::algorithm::pooling_avg_include_padding : dnnl::algorithm::pooling_avg_exclude_padding;
  }
  return {job.make<dnnl::pooling_forward>(
              {inference, algorithm, in, out, window.strides, kernel, window.before, window.after}),
          {{DNNL_ARG_SRC, node.inputs[0], in}, {DNNL_ARG_DST, job.result, out}}};
}

Layer unary(const Job& job) {
  const Activation function = activation_of(job.node);
  const Desc all = flat(job.result);
  return {job.make<dnnl::eltwise_forward>({inference, function.algorithm, all, function.alpha, function.beta}),
          {{DNNL_ARG_SRC, job.node.inputs[0], all}, {DNNL_ARG_DST, job.result, all}}};
}

Layer binary(const Job& job) {
  const Node& node = job.node;
  const std::string_view kind = text(node, "kind");
  require(kind == "add" || kind == "mul", "only sums and products are supported");
  require(shape_of(node.inputs[0]) == shape_of(node.inputs[1]), "broadcasting is not supported");
  const Desc all = flat(job.result);
  return {
      job.make<dnnl::binary>(
          {kind == "add" ? dnnl::algorithm::binary_add : dnnl::algorithm::binary_mul, all, all, all}),
      {{DNNL_ARG_SRC_0, node.inputs[0], all}, {DNNL_ARG_SRC_1, node.inputs[1], all}, {DNNL_ARG_DST, job.result, all}}};
}

void require_floats(const plumb_plugin_tensor* const* tensors, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    require(tensors[i] != nullptr && tensors[i]->type.dtype == PLUMB_PLUGIN_FLOAT32, "only float32 is supported");
    require(count_of(tensors[i]) > 0, "empty tensors are not supported");
  }
}

}  // namespace

Layer describe_layer(const dnnl::engine& engine, const Node& node, const Node* activation) {
  using Describe = Layer (*)(const Job&);
  const std::string_view op = node.op;
  const Describe describe = op == "Conv"     ? convolution
                            : op == "MatMul" ? dense
                            : op == "Pool"   ? pooling
                            : op == "Unary"  ? unary
                            : op == "Binary" ? binary
                                             : nullptr;
  require(describe != nullptr, "the operator is not supported");
  require_floats(node.inputs, node.input_count);
  require_floats(node.outputs, node.output_count);
  Job job{engine, node, (activation != nullptr ? activation : &node)->outputs[0], {}};
  // oneDNN's own scratch memory belongs to one thread, and a session may move between threads.
  job.attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  if (activation != nullptr) {
    require(op == "Conv" || op == "MatMul" || op == "Binary", "it cannot take an activation");
    const Activation function = activation_of(*activation);
    dnnl::post_ops after;
    after.append_eltwise(1, function.algorithm, function.alpha, function.beta);
    job.attributes.set_post_ops(after);
  }
  return describe(job);
}

}  // namespace onednn
