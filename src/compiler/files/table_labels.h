#pragma once

// The heading and the index column that pandas and R write around a table. Both may be numbers, and neither is data.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace plumb {

/// What the reader of a table is waiting for.
struct ExpectedTable {
  std::optional<int64_t> values;
  std::optional<int64_t> columns;
};

/// Empties a heading that begins with an unnamed cell, as in ",a,b", and takes the index cells below it off each line.
/// Returns whether there was one.
bool drop_index_column(std::vector<std::string>& lines);

using TableRows = std::vector<std::vector<std::string_view>>;

/// Takes off a first row of column numbers, "0,1,2", and an index that only such a row shows. Throws where a row or a
/// column may be either labels or data; without `expected`, the caller must check the count instead. `first_line` is
/// the text of `rows[0]`, or empty if a heading of words lies above it.
void drop_numeric_labels(TableRows& rows, std::string_view first_line, const std::optional<ExpectedTable>& expected);

}  // namespace plumb
