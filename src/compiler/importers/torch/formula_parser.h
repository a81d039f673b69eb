#pragma once

#include <functional>
#include <optional>

#include "runtime/graph/size_formula.h"

namespace plumb::torch {

using Terms = std::vector<SizeTerm>;

/// What the names in a formula stand for. Each function throws `Unsupported` for one that it does not know.
struct FormulaNames {
  /// Such as "s17".
  std::function<Terms(const std::string& name)> symbol;
  /// `L['batch']['image'].size()[2]` has the path {"batch", "image"} and the axis 2.
  std::function<Terms(const std::vector<std::string>& path, std::optional<int64_t> axis)> argument;
};

/// Reads arithmetic on sizes, as Python code or in SymPy's notation. It runs no code. Throws `Unsupported`.
Terms parse_formula(std::string_view text, const FormulaNames& names);

/// The operation of a Python or SymPy function, such as "math.floor", "_operator.le" or "FloorDiv".
std::optional<SizeOperation> operation_named(std::string_view function);

/// The operands in order, and then the operation. Throws `Unsupported` if the formula grows too long.
Terms applied(SizeOperation operation, std::initializer_list<Terms> operands);
inline Terms number(double value) { return {{SizeOperation::Number, value}}; }

}  // namespace plumb::torch
