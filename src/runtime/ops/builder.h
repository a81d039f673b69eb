#pragma once

#include <optional>

#include "runtime/graph/graph.h"
#include "runtime/ops/elementwise.h"

namespace plumb {

/// The results of a node that need not run: the extents of a known shape, or a node on constants whose results are
/// no larger than its inputs plus `spare_elements`, so that a broadcast is never materialised. `types` are its
/// output types.
std::optional<std::vector<Tensor>> try_fold(const Graph& graph, const Op& op, const ValueIds& inputs,
                                            const Types& types, int64_t spare_elements);

/// The result of a Transpose of weights that have a format, which folding would expand. Otherwise null.
ConstantPtr try_transpose_weights(const Graph& graph, const Op& op, const ValueIds& inputs);

/// The elements of `value`, if it is an integer constant.
std::optional<Ints> constant_ints(const Graph& graph, ValueId value);
/// The one element of `value`, if it is a constant of that size and any rank.
std::optional<double> constant_scalar(const Graph& graph, ValueId value);

/// Adds nodes to a graph under one origin, and folds those that need not run. Importers and rules build with it.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}

  Graph& graph() const { return graph_; }
  /// A copy, since adding to the graph invalidates references.
  Type type(ValueId value) const { return graph_.type(value); }

  const Origin& origin() const { return origin_; }
  void set_origin(Origin origin) { origin_ = std::move(origin); }

  ValueIds add_node(const Op& op, ValueIds inputs);
  /// The first output of `add_node`.
  ValueId add(const Op& op, ValueIds inputs) { return add_node(op, std::move(inputs)).front(); }

  ValueId constant(Tensor tensor) { return graph_.add_constant(std::move(tensor)); }
  /// An int64 vector.
  ValueId ints(const Ints& values);
  /// A constant of rank 0.
  ValueId scalar(DType dtype, double value);

  ValueId unary(UnaryKind kind, ValueId x, double alpha = 0, double beta = 0);
  ValueId binary(BinaryKind kind, ValueId a, ValueId b);
  /// Adds nothing if the type already fits.
  ValueId cast(ValueId x, DType to);
  /// Adds nothing for the identity.
  ValueId transpose(ValueId x, const Ints& permutation);
  /// A 0 keeps the input's extent, and -1 takes what is left.
  ValueId reshape(ValueId x, const Ints& shape);
  ValueId squeeze(ValueId x, const Ints& axes);
  ValueId unsqueeze(ValueId x, const Ints& axes);
  ValueId slice(ValueId x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
  ValueId concat(ValueIds parts, int64_t axis);
  /// The extents of axes [start, end) as an int64 vector.
  ValueId shape_of(ValueId x, int64_t start = 0, int64_t end = INT64_MAX);

 private:
  Graph& graph_;
  Origin origin_;
};

}  // namespace plumb
