#include "compiler/files/table_labels.h"

#include <algorithm>
#include <span>

#include "compiler/files/numbers.h"
#include "compiler/files/text.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"

namespace plumb {
namespace {

using Words = std::vector<std::string_view>;

/// Also the empty ones. A delimiter within quotes does not split.
Words cells_of(std::string_view line, char delimiter) {
  Words cells;
  bool quoted = false;
  size_t begin = 0;
  for (size_t at = 0; at <= line.size(); ++at) {
    quoted = quoted != (at < line.size() && line[at] == '"');
    if (at < line.size() && (quoted || line[at] != delimiter)) continue;
    cells.push_back(line.substr(begin, at - begin));
    begin = at + 1;
  }
  return cells;
}

std::string_view unquoted(std::string_view cell) { return trim(cell, " \t\"'"); }

bool counts_from(int64_t first, std::span<const std::string_view> words) {
  return std::all_of(words.begin(), words.end(), [&](auto word) { return unquoted(word) == std::to_string(first++); });
}

bool heads_an_index(std::string_view cell) {
  const std::string name = lowercase(unquoted(cell));
  return name.empty() || name == "index" || name.starts_with("unnamed: ");
}

/// How many index columns `lines[0]` stands above. 0 unless it is a heading that fits all the other lines.
size_t index_columns(std::span<const std::string> lines, char delimiter) {
  const Words heading = cells_of(lines[0], delimiter);
  const size_t count = std::find_if_not(heading.begin(), heading.end(), heads_an_index) - heading.begin();
  if (count == 0 || count == heading.size()) return 0;
  Words numbers;
  std::copy_if(heading.begin(), heading.end(), std::back_inserter(numbers),
               [](std::string_view cell) { return parse_number(unquoted(cell)).has_value(); });
  // Other numbers are a row of data whose first value is missing.
  if (!counts_from(0, numbers)) return 0;
  bool has_rows = false;
  for (const std::string& line : lines.subspan(1)) {
    if (trim(line, " \t,;|\"").empty()) continue;
    const Words cells = cells_of(line, delimiter);
    if (cells.size() != heading.size() || unquoted(cells[count - 1]).empty()) return 0;
    has_rows = true;
  }
  return has_rows ? count : 0;
}

Words first_column(std::span<const Words> rows) {
  Words column;
  for (const Words& row : rows) column.push_back(row[0]);
  return column;
}

bool all_have(std::span<const Words> rows, size_t width) {
  return std::all_of(rows.begin(), rows.end(), [&](const Words& row) { return row.size() == width; });
}

int64_t count_values(const TableRows& rows) {
  int64_t values = 0;
  for (const Words& row : rows) values += std::ssize(row);
  return values;
}

/// pandas writes a whole float as "1.0", so bare integers above such rows are not of their kind.
bool are_all_floats(std::span<const Words> rows) {
  const auto is_float = [](std::string_view word) { return word.find_first_of(".eEnN") != std::string_view::npos; };
  return std::all_of(rows.begin(), rows.end(),
                     [&](const Words& row) { return std::all_of(row.begin(), row.end(), is_float); });
}

/// For a table whose first row counts from 0.
bool is_numeric_heading(const TableRows& rows, std::string_view line, const std::optional<ExpectedTable>& expected) {
  const std::span<const Words> body = std::span(rows).subspan(1);
  const int64_t width = std::ssize(rows[0]);
  const bool is_fixed = expected && expected->values;
  if (is_fixed && count_values(rows) - width != expected->values) return false;
  const bool floats = are_all_floats(body);
  // One value too many may as well be a label too many, which would shift all the others.
  if (is_fixed ? width > 1 || floats : width > 1 && floats) return true;
  const bool counts_on = !is_fixed && counts_from(width, body[0]);
  if (!expected || counts_on || trim(line).find_first_of(" [") != std::string_view::npos) return false;
  fail(ErrorCode::InvalidArgument, "the first row, '{}', may be pandas' column numbers; {}", trim(line).substr(0, 40),
       is_fixed ? "without it the number of values is right, so save the file with header=False"
                : "save the file with header=False, or add --shape to say how many values it holds");
}

void refuse_unmarked_index(const TableRows& rows, int64_t columns) {
  if (rows.size() < 2 || !all_have(rows, columns + 1)) return;
  const Words column = first_column(rows);
  if (!counts_from(0, column) && !counts_from(1, column)) return;
  fail(ErrorCode::InvalidArgument,
       "each row has {} values where {} are expected, and the first column counts the rows; save the file without it "
       "(index=False in pandas)",
       rows[0].size(), columns);
}

/// With a free dimension the count may fit by chance, although every value would land in another column.
void refuse_other_width(const TableRows& rows, int64_t columns) {
  const int64_t width = std::ssize(rows[0]);
  if (rows.size() < 2 || !all_have(rows, width) || columns % width == 0 || width % columns == 0) return;
  fail(ErrorCode::InvalidArgument,
       "each row has {} values where {} are expected; if the line ends mean nothing, add --shape", width, columns);
}

}  // namespace

bool drop_index_column(std::vector<std::string>& lines) {
  // A title may come first.
  constexpr size_t most_lines_above = 20;
  for (size_t top = 0; top < std::min(lines.size(), most_lines_above); ++top) {
    for (const char delimiter : {',', ';', '\t', '|', ' '}) {
      const size_t count = index_columns(std::span(lines).subspan(top), delimiter);
      if (count == 0) continue;
      lines[top].clear();
      for (std::string& line : std::span(lines).subspan(top + 1)) {
        const Words cells = cells_of(line, delimiter);
        if (cells.size() > count) line.erase(0, cells[count].data() - line.data());
      }
      return true;
    }
    if (!is_heading(lines[top])) break;
  }
  return false;
}

void drop_numeric_labels(TableRows& rows, std::string_view first_line, const std::optional<ExpectedTable>& expected) {
  if (expected && count_values(rows) == expected->values) return;
  if (!first_line.empty() && rows.size() > 1 && counts_from(0, rows[0])) {
    const std::span<const Words> body = std::span(rows).subspan(1);
    // As a printed DataFrame is.
    const bool has_index = all_have(body, rows[0].size() + 1) && counts_from(0, first_column(body));
    if (has_index || (all_have(body, rows[0].size()) && is_numeric_heading(rows, first_line, expected))) {
      rows.erase(rows.begin());
      for (Words& row : rows) row.erase(row.begin(), row.begin() + (has_index ? 1 : 0));
    }
  }
  if (!expected || !expected->columns || expected->columns == 0) return;
  refuse_unmarked_index(rows, *expected->columns);
  if (!expected->values) refuse_other_width(rows, *expected->columns);
}

}  // namespace plumb
