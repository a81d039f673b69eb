#include <cmath>

#include "compiler/files/text.h"
#include "compiler/files/whole_word.h"
#include "compiler/importers/caffe/prototxt.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"

namespace plumb::caffe {
namespace {

const std::string& value_of(const Field& field) {
  require(!field.is_block, "line {}: '{}' takes a value, not a block", field.line, field.name);
  return field.value;
}

const Field& block_of(const Field& field) {
  require(field.is_block, "line {}: '{}' takes a block in braces, not a value", field.line, field.name);
  return field;
}

int64_t integer_of(const Field& field) {
  const std::optional<int32_t> number = parse_whole_word<int32_t>(value_of(field));
  if (number) return *number;
  fail(ErrorCode::InvalidModel, "line {}: '{}' must be a whole number of 32 bits, but is '{}'", field.line, field.name,
       field.value);
}

float real_of(const Field& field) {
  std::string_view text = value_of(field);
  std::optional<double> number = parse_whole_word<double>(text);
  if (!number && (text.ends_with('f') || text.ends_with('F'))) {
    number = parse_whole_word<double>(text.substr(0, text.size() - 1));
  }
  if (number && !std::isnan(*number)) return static_cast<float>(*number);
  fail(ErrorCode::InvalidModel, "line {}: '{}' must be a number, but is '{}'", field.line, field.name, field.value);
}

}  // namespace

std::vector<const Field*> Field::all(std::string_view key) const {
  std::vector<const Field*> found;
  for (const Field& field : fields) {
    if (field.name != key) continue;
    field.was_read = true;
    found.push_back(&field);
  }
  return found;
}

const Field* Field::find(std::string_view key) const {
  const std::vector<const Field*> found = all(key);
  if (found.size() > 1) {
    fail(ErrorCode::InvalidModel, "line {}: '{}' is already given on line {}", found[1]->line, key, found[0]->line);
  }
  return found.empty() ? nullptr : found[0];
}

void Field::ignore(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) all(key);
}

std::vector<const Field*> Field::blocks(std::string_view key) const {
  std::vector<const Field*> found = all(key);
  for (const Field* field : found) block_of(*field);
  return found;
}

const Field& Field::block(std::string_view key) const {
  static const Field empty;
  const Field* field = find(key);
  return field == nullptr ? empty : block_of(*field);
}

std::string Field::text(std::string_view key, std::string_view fallback) const {
  const Field* field = find(key);
  return field == nullptr ? std::string(fallback) : value_of(*field);
}

std::vector<std::string> Field::texts(std::string_view key) const {
  std::vector<std::string> values;
  for (const Field* field : all(key)) values.push_back(value_of(*field));
  return values;
}

int64_t Field::integer(std::string_view key, std::optional<int64_t> fallback) const {
  const Field* field = find(key);
  require(field != nullptr || fallback, "'{}' is missing", key);
  return field == nullptr ? fallback.value_or(0) : integer_of(*field);
}

int64_t Field::positive(std::string_view key, std::optional<int64_t> fallback) const {
  const int64_t number = integer(key, fallback);
  const Field* field = find(key);
  require(number > 0, "line {}: '{}' must be positive, but is {}", field == nullptr ? line : field->line, key, number);
  return number;
}

Ints Field::integers(std::string_view key) const {
  Ints values;
  for (const Field* field : all(key)) values.push_back(integer_of(*field));
  return values;
}

float Field::real(std::string_view key, float fallback) const {
  const Field* field = find(key);
  return field == nullptr ? fallback : real_of(*field);
}

std::vector<float> Field::reals(std::string_view key) const {
  std::vector<float> values;
  for (const Field* field : all(key)) values.push_back(real_of(*field));
  return values;
}

bool Field::flag(std::string_view key, bool fallback) const {
  const std::string word = lowercase(text(key));
  if (word == "t" || word == "f") return word == "t";
  return choice(key, {"false", "true"}, fallback ? "true" : "false") == "true";
}

std::string_view Field::choice(std::string_view key, std::initializer_list<std::string_view> names,
                               std::string_view fallback, int first) const {
  const Field* field = find(key);
  if (field == nullptr) return fallback;
  const std::string given = lowercase(value_of(*field));
  for (const std::string_view option : names) {
    if (given == lowercase(option) || given == std::to_string(first++)) return option;
  }
  fail(ErrorCode::InvalidModel, "line {}: '{}' must be one of {}, but is '{}'", field->line, key,
       join({names.begin(), names.end()}, ", "), field->value);
}

}  // namespace plumb::caffe
