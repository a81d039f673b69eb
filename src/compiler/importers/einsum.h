#pragma once

#include <functional>
#include <string>

#include "compiler/importers/expr.h"

namespace plumb {

using RankOf = std::function<int(Expr input)>;

/// NumPy's einsum, as transposes, sums and matrix products. `rank_of` is asked about terms with an ellipsis.
Expr einsum(std::string equation, const Exprs& inputs, const RankOf& rank_of);

}  // namespace plumb
