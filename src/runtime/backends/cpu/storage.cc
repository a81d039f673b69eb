#include "runtime/backends/cpu/storage.h"

#include <algorithm>

#include "runtime/backends/cpu/steps/epilogue.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduce.h"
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

}  // namespace

bool takes_fp16(const Graph& graph, const Node& node) {
  // Fewer outputs fill no vector, and a longer average needs a longer sum.
  constexpr int64_t fewest_outputs = 4;
  constexpr int64_t most_averaged = 9;
  const Shape& result = *graph.type(node.outputs[0]).shape;
  if (const auto* conv = node.op.as<Conv>()) {
    const Shape& filter = *graph.type(node.inputs[1]).shape;
    return filter[1] == 1 && conv->groups > 1 ? filter.size() <= 4 : filter[0] / conv->groups >= fewest_outputs;
  }
  if (node.op.as<MatMul>() != nullptr) return graph.type(node.inputs[1]).rank() > 1 && result.back() >= fewest_outputs;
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
  const std::vector<bool> kept = in_fp16 ? needs_float32(graph) : std::vector<bool>();
  const auto is_unrounded = [&](ValueId value) {
    return value != no_value && size_of(types[value]) > size_of(graph.type(value).dtype);
  };
  const auto is_fp16 = [&](ValueId value) { return value != no_value && types[value] == DType::Float16; };
  for (const Node& node : graph.nodes()) {
    const DType own = types[node.outputs[0]];
    if (!is_among(own, {DType::Float32, DType::Float16, DType::BFloat16})) continue;
    DType type = own;
    if (in_fp16 && own != DType::BFloat16 && !kept[node.outputs[0]] && takes_fp16(graph, node) &&
        (is_among(node.op.name(), {Conv::name, MatMul::name}) || std::ranges::any_of(node.inputs, is_fp16))) {
      type = DType::Float16;
    } else if (is_continuous(node.op) || (node.op.moves_only() && std::ranges::any_of(node.inputs, is_unrounded))) {
      // Data that only moves stays as it is, so an embedding table is never converted whole.
      type = DType::Float32;
    }
    for (const ValueId output : node.outputs) {
      if (graph.type(output).dtype == own) types[output] = type;
    }
  }
  return types;
}

}  // namespace plumb::cpu
