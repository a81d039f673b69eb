#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "runtime/graph/op.h"

namespace plumb {

/// Every core operator, with default attributes.
std::vector<Op> all_ops();
/// The operator of that name with default attributes; `Op::visit` then fills them in.
std::optional<Op> find_op(std::string_view name);

}  // namespace plumb
