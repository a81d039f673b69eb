#pragma once

#include <functional>

#include "runtime/ops/builder.h"

namespace plumb {

/// Adds nodes that compute one value from another.
using Adapter = std::function<ValueId(Builder& builder, ValueId from)>;

/// A copy whose input at `position` has the type `outer`, and reaches the old nodes through `adapt`.
Graph with_input_adapted(const Graph& graph, size_t position, const Type& outer, const Adapter& adapt);
/// A copy whose output at `position` leaves through `adapt`.
Graph with_output_adapted(const Graph& graph, size_t position, const Adapter& adapt);

}  // namespace plumb
