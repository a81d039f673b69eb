#include "compiler/files/numbers.h"

#include <algorithm>
#include <string>
#include <vector>

#include "compiler/files/text.h"
#include "compiler/files/whole_word.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"

namespace plumb {
namespace {

constexpr std::string_view separators = " \t\f\v,;:|\"'[](){}";
constexpr std::string_view field_separators = " \t;|\"";

template <class T>
Tensor parse_all(const std::vector<std::string_view>& words, const Shape& shape) {
  std::vector<T> values;
  for (const std::string_view word : words) {
    const std::optional<T> value = parse_whole_word<T>(word);
    if (!value) return {};
    values.push_back(*value);
  }
  return Tensor::from(shape, values);
}

Tensor tensor_of(const TableRows& rows) {
  std::vector<std::string_view> words;
  for (const auto& row : rows) words.insert(words.end(), row.begin(), row.end());
  const bool is_table =
      std::all_of(rows.begin(), rows.end(), [&](const auto& row) { return row.size() == rows[0].size(); });
  const Shape shape = is_table ? Shape{std::ssize(rows), std::ssize(rows[0])} : Shape{std::ssize(words)};
  if (Tensor integers = parse_all<int64_t>(words, shape)) return integers;
  if (Tensor integers = parse_all<uint64_t>(words, shape)) return integers;
  std::vector<double> values;
  values.reserve(words.size());
  for (const std::string_view word : words) values.push_back(parse_number(word).value_or(0));
  return Tensor::from(shape, values);
}

/// What spreadsheets write for a failed formula, which must not pass for a comment.
bool is_failed_cell(std::string_view text) {
  const std::string_view cell = text.substr(0, text.find_first_of(separators));
  return cell == "#N/A" || cell.ends_with('!') || cell.ends_with('?');
}

void drop_comments(std::vector<std::string>& lines) {
  for (std::string& line : lines) {
    const size_t comment = line.find('#');
    if (comment != std::string::npos && !is_failed_cell(std::string_view(line).substr(comment))) line.resize(comment);
  }
}

/// Empties it, so that the other lines keep their numbers. Returns its last line.
std::string drop_heading(std::vector<std::string>& lines) {
  std::string last;
  for (auto line = lines.begin(); line != lines.end() && is_heading(*line); ++line) {
    if (!split(*line, separators).empty()) last = *line;
    line->clear();
  }
  return last;
}

/// As opposed to a title.
bool names_columns(std::string_view heading, size_t columns) {
  return split(heading, ",;\t|").size() == columns || split(heading, separators).size() == columns;
}

/// In "0,5","1" only the comma between the quotes separates.
void separate_quoted_cells(std::string& line) {
  if (line.find('"') == std::string::npos) return;
  bool quoted = false;
  for (char& letter : line) {
    quoted = quoted != (letter == '"');
    if (letter == ',' && !quoted) letter = ';';
  }
}

/// Whether commas are decimal marks, as in "0,5;1,25": no number has a point, no field has two commas, and
/// something other than a comma separates the fields or a field could not be two integers ("0,05").
bool has_decimal_commas(const std::vector<std::string>& lines) {
  bool evidence = false;
  for (const std::string& line : lines) {
    const std::vector<std::string_view> fields = split(line, field_separators);
    for (const std::string_view field : fields) {
      if (field.find('.') != std::string_view::npos) return false;
      const size_t comma = field.find(',');
      if (comma == std::string_view::npos) continue;
      std::string with_point(field);
      with_point[comma] = '.';
      if (comma == 0 || comma + 1 == field.size() || !parse_number(with_point)) return false;
      const bool padded = field[comma + 1] == '0' && comma + 2 < field.size();
      evidence = evidence || fields.size() > 1 || padded || field.starts_with("-0,");
    }
  }
  return evidence;
}

/// "1,200.5", "1.200,5" or "1 200": one number in groups of three digits, which the separators would cut up.
bool has_thousands(std::string_view cell) {
  const std::vector<std::string_view> groups = split(trim(cell, " +-"), " ,.'");
  if (split(cell, separators).size() < 2 || cell.find(", ") != std::string_view::npos) return false;
  if (cell.find_first_not_of("0123456789 ,.'+-") != std::string_view::npos || groups.size() < 2) return false;
  const auto is_triple = [](std::string_view group) { return group.size() == 3; };
  return groups[0].size() <= 3 && groups[0] != "0" && is_triple(groups[1]) &&
         std::all_of(groups.begin() + 1, groups.end() - 1, is_triple) && cell.find('.') == cell.rfind('.');
}

/// Forms that would be read as other numbers than were meant.
void refuse_ambiguous(std::string_view line, size_t line_number) {
  constexpr std::string_view cell_ends = ";\t\"";
  const bool has_cells = line.find_first_of(cell_ends) != std::string_view::npos;
  for (const std::string_view cell : split(has_cells ? line : "", cell_ends)) {
    if (!has_thousands(cell)) continue;
    fail(ErrorCode::InvalidArgument, "line {}: the cell '{}' is not one number; write it without thousands separators",
         line_number, cell.substr(0, 40));
  }
  for (const std::string_view word : split(line, " \t,;\"")) {
    if (!word.starts_with('(') || !word.ends_with(')') || word.size() == trim(line).size()) continue;
    fail(ErrorCode::InvalidArgument, "line {}: '{}' may be a negative number; write it without brackets", line_number,
         word.substr(0, 40));
  }
}

struct Row {
  size_t line_number = 0;
  int64_t numbers = 0;
  int64_t delimiters = 0;
  bool has_gap = false;  ///< Two delimiters between two of its numbers.
};

Row describe_row(std::string_view line, size_t line_number, int64_t numbers) {
  const auto is_delimiter = [](char letter) { return letter == ',' || letter == ';'; };
  const std::string_view inner = trim(line, separators);
  return {line_number, numbers, std::count_if(line.begin(), line.end(), is_delimiter),
          std::count_if(inner.begin(), inner.end(), is_delimiter) >= numbers};
}

/// An empty cell would shift all the numbers that follow it.
void refuse_empty_cells(const std::vector<Row>& rows) {
  const Row& fullest =
      *std::max_element(rows.begin(), rows.end(), [](const Row& a, const Row& b) { return a.numbers < b.numbers; });
  for (const Row& row : rows) {
    const bool short_of_numbers =
        row.delimiters > 0 && row.delimiters == fullest.delimiters && row.numbers < fullest.numbers;
    if (row.has_gap || short_of_numbers) fail(ErrorCode::InvalidArgument, "line {} has an empty cell", row.line_number);
  }
}

}  // namespace

std::optional<double> parse_number(std::string_view word) {
  if (const std::optional<double> value = parse_whole_word<double>(word)) return value;
  const std::string lower = lowercase(word);
  if (lower == "true") return 1;
  if (lower == "false") return 0;
  return std::nullopt;
}

bool is_heading(std::string_view line) {
  const std::vector<std::string_view> words = split(line, separators);
  const auto is_word = [](std::string_view word) {
    return !parse_number(word) && std::string_view("0123456789+-.").find(word[0]) == std::string_view::npos;
  };
  // A title may hold a year, but a row of data with one bad cell is no heading.
  return words.empty() ||
         (is_word(words[0]) && 2 * std::count_if(words.begin(), words.end(), is_word) > std::ssize(words));
}

Tensor read_numbers(std::span<const std::byte> bytes, const std::optional<ExpectedTable>& expected) {
  std::vector<std::string> lines = read_lines(bytes);
  drop_comments(lines);
  const bool had_index = drop_index_column(lines);
  const std::string heading = drop_heading(lines);
  for (std::string& line : lines) separate_quoted_cells(line);
  if (has_decimal_commas(lines)) {
    for (std::string& line : lines) std::replace(line.begin(), line.end(), ',', '.');
  }

  TableRows table;
  std::vector<Row> rows;
  for (size_t i = 0; i < lines.size(); ++i) {
    refuse_ambiguous(lines[i], i + 1);
    std::vector<std::string_view> row = split(lines[i], separators);
    for (const std::string_view word : row) {
      if (!parse_number(word))
        fail(ErrorCode::InvalidArgument, "line {}: '{}' is not a number", i + 1, word.substr(0, 40));
    }
    if (row.empty()) continue;
    rows.push_back(describe_row(lines[i], i + 1, std::ssize(row)));
    table.push_back(std::move(row));
  }
  if (rows.empty()) fail(ErrorCode::InvalidArgument, "the file holds no numbers");
  refuse_empty_cells(rows);
  const bool has_heading = had_index || names_columns(heading, table[0].size());
  drop_numeric_labels(table, has_heading ? std::string_view() : lines[rows[0].line_number - 1], expected);
  return tensor_of(table);
}

Tensor read_labelled_numbers(std::span<const std::byte> bytes) {
  const std::string_view first_line = as_text(bytes).substr(0, as_text(bytes).find('\n'));
  const size_t label = first_line.find(": ");
  const bool labelled = label != std::string_view::npos && label == first_line.rfind(':');
  const std::vector<std::string_view> rest = split(first_line.substr(labelled ? label : 0), " :\r");
  return read_numbers(labelled && !rest.empty() && parse_number(rest[0]) ? bytes.subspan(label + 1) : bytes);
}

}  // namespace plumb
