#pragma once

#include <span>
#include <vector>

#include "runtime/plan/backend.h"

namespace plumb {

/// A graph, partially evaluated for one set of inputs. Its three parts run in order, each on the results of the one
/// before; the later two exist only where a size depends on the data.
struct Segment {
  /// All that the inputs' shapes decide, as a backend wants it. It takes the graph's inputs.
  Graph bound;
  /// Loops and nodes of data-dependent size whose inputs `bound` computes. They run on the host.
  GraphPtr unsized;
  /// The remainder, to be bound in turn once its inputs exist. It gives the graph's outputs.
  GraphPtr rest;
};

/// A Slice whose bounds are computed is a view in a plan for those bounds, or else a copy among the unsized nodes.
enum class SliceBounds { Planned, OnHost };

/// For each input, whether `bind_segment` reads its elements: whether a node takes it as a shape operand.
std::vector<bool> inputs_read_by_value(const Graph& graph, SliceBounds slices = SliceBounds::Planned);

/// Infers every shape, folds the shape arithmetic and inlines the decided branches. `first` is the backend that is
/// asked first.
Segment bind_segment(const Graph& graph, std::span<const Tensor> inputs, const std::vector<bool>& read_by_value,
                     SliceBounds slices, const Backend& first);

}  // namespace plumb
