#include "runtime/backends/cpu/storage.h"

#include <algorithm>
#include <span>

#include "runtime/backends/cpu/steps/epilogue.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/sampling.h"
#include "runtime/plan/precision.h"

namespace plumb::cpu {
namespace {

template <class T>
bool is_among(T value, std::initializer_list<T> choices) {
  return std::find(choices.begin(), choices.end(), value) != choices.end();
}

/// Whether an operator with a float result is continuous, so that it has no need of rounded inputs.
bool is_continuous(const Op& op) {
  if (const auto* unary = op.as<Unary>()) {
    return !is_among(unary->kind, {UnaryKind::Sign, UnaryKind::Ceil, UnaryKind::Floor, UnaryKind::Round});
  }
  if (const auto* binary = op.as<Binary>()) return !is_among(binary->kind, {BinaryKind::Mod, BinaryKind::FMod});
  if (const auto* pool = op.as<Pool>()) return !pool->with_indices;
  return is_among(op.name(), {Conv::name, ConvTranspose::name, MatMul::name, Attention::name, Softmax::name, Norm::name,
                              Recurrent::name, Reduce::name, Cumulative::name, Resize::name, GridSample::name});
}

/// The inputs from this one on are read in float32 by a step of fp16: a mask, or a recurrent state.
size_t first_float32_input(const Node& node) {
  const size_t first = node.op.as<Attention>() != nullptr   ? 3
                       : node.op.as<Recurrent>() != nullptr ? size_t{Recurrent::Lengths}
                                                            : node.inputs.size();
  return std::min(first, node.inputs.size());
}

/// Whether a node is worth doing in fp16 even if its inputs must be converted.
bool starts_fp16(const Op& op) { return is_among(op.name(), {Conv::name, MatMul::name, Recurrent::name}); }

}  // namespace

bool reads_in_float32(const Node& node, ValueId input) {
  const std::span<const ValueId> kept = std::span(node.inputs).subspan(first_float32_input(node));
  return input != no_value && std::ranges::find(kept, input) != kept.end();
}

bool takes_fp16(const Graph& graph, const Node& node) {
  // Fewer outputs fill no vector, and a longer average needs a longer sum.
  constexpr int64_t fewest_outputs = 4;
  constexpr int64_t most_averaged = 9;
  const Shape& result = *graph.type(node.outputs[0]).shape;
  if (const auto* conv = node.op.as<Conv>()) {
    const Shape& filter = *graph.type(node.inputs[1]).shape;
    return filter[1] == 1 && conv->groups > 1 ? filter.size() <= 4 : filter[0] / conv->groups >= fewest_outputs;
  }
  if (const auto* conv = node.op.as<ConvTranspose>())
    return conv->groups == 1 && graph.type(node.inputs[1]).dim(1) >= fewest_outputs;
  if (node.op.as<MatMul>() != nullptr) {
    // Weights in blocks would have to be kept expanded.
    const Constant* weights = graph.constant(node.inputs[1]);
    const bool has_blocks = weights != nullptr && weights->format() != nullptr && weights->format()->block > 0;
    return !has_blocks && graph.type(node.inputs[1]).rank() > 1 && result.back() >= fewest_outputs;
  }
  if (is_among(node.op.name(), {Attention::name, Recurrent::name})) {
    const auto* recurrent = node.op.as<Recurrent>();
    const bool has_kernels = recurrent == nullptr || (as_activation(recurrent->gate_activation) &&
                                                      as_activation(recurrent->candidate_activation) &&
                                                      as_activation(recurrent->output_activation));
    return has_kernels &&
           std::ranges::none_of(std::span(node.inputs).first(first_float32_input(node)), [&](ValueId input) {
             return input != no_value &&
                    (element_count(*graph.type(input).shape) == 0 || reads_in_float32(node, input));
           });
  }
  if (const auto* norm = node.op.as<Norm>()) {
    // A layer norm. The others are fused with their neighbours, in float32.
    return norm->axes.size() == 1 && normalize_axis(norm->axes[0], std::ssize(result)) == std::ssize(result) - 1 &&
           node.input(1) != no_value && element_count(*graph.type(node.inputs[1]).shape) == result.back();
  }
  if (const auto* pool = node.op.as<Pool>()) {
    return !pool->with_indices && pool->kernel.size() <= 2 &&
           (pool->kind == PoolKind::Max || element_count(pool->kernel) <= most_averaged);
  }
  if (const auto* binary = node.op.as<Binary>()) return is_continuous(node.op) && binary->kind != BinaryKind::Pow;
  if (const auto* unary = node.op.as<Unary>()) return is_continuous(node.op) && as_activation(*unary);
  return is_strided_movement(node.op);
}

std::vector<DType> storage_types(const Graph& graph, bool in_fp16) {
  std::vector<DType> types(graph.value_count());
  for (ValueId value = 0; value < graph.value_count(); ++value) types[value] = graph.type(value).dtype;
  std::vector<bool> kept = in_fp16 ? needs_float32(graph) : std::vector<bool>();
  for (const Node& node : graph.nodes()) {
    // A group norm's step begins at the reshape before it.
    if (!in_fp16 || node.op.as<Norm>() == nullptr || takes_fp16(graph, node)) continue;
    const Node* before = graph.producer(node.inputs[0]);
    if (before != nullptr && only_reshapes(before->op)) kept[node.inputs[0]] = true;
  }
  const auto is_unrounded = [&](ValueId value) {
    return value != no_value && size_of(types[value]) > size_of(graph.type(value).dtype);
  };
  const auto is_fp16 = [&](ValueId value) { return value != no_value && types[value] == DType::Float16; };
  for (const Node& node : graph.nodes()) {
    const DType own = types[node.outputs[0]];
    if (!is_among(own, {DType::Float32, DType::Float16, DType::BFloat16})) continue;
    DType type = own;
    if (in_fp16 && own != DType::BFloat16 && !kept[node.outputs[0]] && takes_fp16(graph, node) &&
        (starts_fp16(node.op) || std::ranges::any_of(node.inputs, is_fp16))) {
      type = DType::Float16;
    } else if (is_continuous(node.op) || (node.op.moves_only() && std::ranges::any_of(node.inputs, is_unrounded))) {
      // Data that only moves stays as it is, so an embedding table is never converted whole.
      type = DType::Float32;
    }
    for (const ValueId output : node.outputs) {
      const bool is_state = node.op.as<Recurrent>() != nullptr && output != node.outputs[0];
      if (graph.type(output).dtype == own) types[output] = is_state ? DType::Float32 : type;
    }
  }
  return types;
}

}  // namespace plumb::cpu
