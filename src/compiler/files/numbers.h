#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "compiler/files/table_labels.h"
#include "plumb/tensor.h"

namespace plumb {

/// The whole of `word` as a number, whatever the locale. "inf", "nan", "true" and "false" count, in any letter case.
std::optional<double> parse_number(std::string_view word);

/// Whether a line above the data is a title or the names of columns.
bool is_heading(std::string_view line);

/// Reads numbers between blanks, commas, semicolons, colons, quotes or brackets. `#` begins a comment, and lines of
/// words above the first number are a heading. pandas' column numbers and index are left out too.
///
/// The result is int64 (or uint64) if every number is written as an integer, otherwise float64. Its shape is
/// [lines, numbers per line] if all lines are equally long, otherwise [numbers].
Tensor read_numbers(std::span<const std::byte> bytes, const std::optional<ExpectedTable>& expected = {});
/// The same, after the "name: " with which Arm NN begins a tensor, if that is there.
Tensor read_labelled_numbers(std::span<const std::byte> bytes);

}  // namespace plumb
