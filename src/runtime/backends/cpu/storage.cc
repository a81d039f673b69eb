#include "runtime/backends/cpu/storage.h"

#include <algorithm>

#include "runtime/ops/convolution.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/sampling.h"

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

std::vector<DType> storage_types(const Graph& graph) {
  std::vector<DType> types(graph.value_count());
  for (ValueId value = 0; value < graph.value_count(); ++value) types[value] = graph.type(value).dtype;
  const auto is_unrounded = [&](ValueId value) { return value != no_value && types[value] != graph.type(value).dtype; };
  for (const Node& node : graph.nodes()) {
    if (!is_among(types[node.outputs[0]], {DType::Float16, DType::BFloat16})) continue;
    // Data that only moves stays as it is, so an embedding table is never converted whole.
    if (!is_continuous(node.op) && !(node.op.moves_only() && std::ranges::any_of(node.inputs, is_unrounded))) continue;
    for (const ValueId output : node.outputs) types[output] = DType::Float32;
  }
  return types;
}

}  // namespace plumb::cpu
