#pragma once

#include "compiler/importers/expr.h"
#include "runtime/ops/custom.h"

namespace plumb {

/// Adds a node whose kernel decides the types of its `output_count` results. An empty input is one that is left out.
Exprs add_custom_node(Builder& builder, Custom op, const Exprs& inputs, size_t output_count);

}  // namespace plumb
