#include "runtime/ops/flops.h"

#include "runtime/ops/block_matmul.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/quantized.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduce.h"

namespace plumb {
namespace {

template <class... T>
bool is_any_of(const Op& op) {
  return ((op.as<T>() != nullptr) || ...);
}

/// The elements in the axes from `first` on.
double elements(const Type& type, int first = 0) {
  double count = 1;
  for (int axis = first; axis < type.rank(); ++axis) count *= static_cast<double>(type.dim(axis));
  return count;
}

}  // namespace

double count_flops(const Graph& graph, const Node& node) {
  const Op& op = node.op;
  const auto input = [&](size_t i) -> const Type& { return graph.type(node.inputs[i]); };
  const auto extent = [&](size_t i, int axis) { return static_cast<double>(input(i).dim(axis)); };
  const double outputs = elements(graph.type(node.outputs[0]));
  if (is_any_of<Conv, QuantizedConv>(op)) return 2 * outputs * elements(input(1), 1);
  if (is_any_of<ConvTranspose>(op)) return 2 * elements(input(0)) * elements(input(1), 1);
  if (is_any_of<MatMul, BlockMatMul, QuantizedMatMul>(op)) return 2 * outputs * extent(0, -1);
  if (is_any_of<Attention>(op) && outputs > 0) return 2 * outputs * extent(1, -2) * (extent(0, -1) / extent(2, -1) + 1);
  if (is_any_of<Recurrent>(op)) return 2 * extent(0, 0) * extent(0, 1) * (elements(input(1)) + elements(input(2)));
  if (const auto* pool = op.as<Pool>()) return outputs * static_cast<double>(element_count(pool->kernel));
  if (is_any_of<Reduce, ArgReduce, Cumulative, QuantizedMean>(op)) return elements(input(0));
  if (is_any_of<Softmax, Norm>(op)) return 5 * outputs;
  return is_any_of<Unary, Binary, QuantizedBinary>(op) ? outputs : 0;
}

}  // namespace plumb
