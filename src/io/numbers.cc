#include "io/numbers.h"

#include <algorithm>
#include <charconv>
#include <string>
#include <vector>

#include "core/check.h"
#include "core/text.h"
#include "io/text.h"

namespace plumb {
namespace {

constexpr std::string_view separators = " \t\f\v,;:|\"'[](){}";
constexpr std::string_view field_separators = " \t;|\"";

template <class T>
std::optional<T> parse_whole(std::string_view word) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return value;
}

template <class T>
Tensor parse_all(const std::vector<std::string_view>& words, const Shape& shape) {
  std::vector<T> values;
  for (const std::string_view word : words) {
    const std::optional<T> value = parse_whole<T>(word);
    if (!value) return {};
    values.push_back(*value);
  }
  return Tensor::from(shape, values);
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

/// What spreadsheets write for a failed formula, which must not pass for a comment.
bool is_failed_cell(std::string_view text) {
  const std::string_view cell = text.substr(0, text.find_first_of(separators));
  return cell == "#N/A" || cell.ends_with('!') || cell.ends_with('?');
}

/// Empties the comments and the heading, so that the other lines keep their numbers.
void drop_remarks(std::vector<std::string>& lines) {
  bool above_data = true;
  for (std::string& line : lines) {
    const size_t comment = line.find('#');
    if (comment != std::string::npos && !is_failed_cell(std::string_view(line).substr(comment))) line.resize(comment);
    above_data = above_data && is_heading(line);
    if (above_data) line.clear();
  }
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

/// An empty cell between two numbers would shift all that follow it.
void refuse_empty_cell(std::string_view line, size_t line_number) {
  bool after_delimiter = false;
  for (const char letter : trim(line, separators)) {
    if (letter == ' ' || letter == '"') continue;
    const bool delimiter = letter == ',' || letter == ';';
    if (delimiter && after_delimiter) fail(ErrorCode::InvalidArgument, "line {} has an empty cell", line_number);
    after_delimiter = delimiter;
  }
}

}  // namespace

std::optional<double> parse_number(std::string_view word) {
  if (const std::optional<double> value = parse_whole<double>(word)) return value;
  const std::string lower = lowercase(word);
  if (lower == "true") return 1;
  if (lower == "false") return 0;
  return std::nullopt;
}

Tensor read_numbers(std::span<const std::byte> bytes) {
  std::vector<std::string> lines = read_lines(bytes);
  drop_remarks(lines);
  for (std::string& line : lines) separate_quoted_cells(line);
  if (has_decimal_commas(lines)) {
    for (std::string& line : lines) std::replace(line.begin(), line.end(), ',', '.');
  }

  std::vector<std::string_view> words;
  std::vector<double> values;
  std::vector<int64_t> row_lengths;
  for (size_t i = 0; i < lines.size(); ++i) {
    refuse_empty_cell(lines[i], i + 1);
    const std::vector<std::string_view> row = split(lines[i], separators);
    for (const std::string_view word : row) {
      const std::optional<double> value = parse_number(word);
      if (!value) fail(ErrorCode::InvalidArgument, "line {}: '{}' is not a number", i + 1, word.substr(0, 40));
      words.push_back(word);
      values.push_back(*value);
    }
    if (!row.empty()) row_lengths.push_back(std::ssize(row));
  }
  if (values.empty()) fail(ErrorCode::InvalidArgument, "the file holds no numbers");

  const bool is_table = std::count(row_lengths.begin(), row_lengths.end(), row_lengths[0]) == std::ssize(row_lengths);
  const Shape shape = is_table ? Shape{std::ssize(row_lengths), row_lengths[0]} : Shape{std::ssize(values)};
  if (Tensor integers = parse_all<int64_t>(words, shape)) return integers;
  if (Tensor integers = parse_all<uint64_t>(words, shape)) return integers;
  return Tensor::from(shape, values);
}

}  // namespace plumb
