#include "io/json.h"

#include <nlohmann/json.hpp>

#include "core/format.h"
#include "io/numbers.h"
#include "io/text.h"

namespace plumb {
namespace {

using Document = nlohmann::ordered_json;

Document to_document(const Json& json) {
  const Json::Value& value = json.value();
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  if (const auto* number = std::get_if<double>(&value)) return *number;
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  Document document;
  if (const auto* items = std::get_if<Json::Array>(&value)) {
    document = Document::array();
    for (const Json& item : *items) document.push_back(to_document(item));
  } else if (const auto* members = std::get_if<Json::Object>(&value)) {
    document = Document::object();
    for (const auto& [key, member] : *members) document[key] = to_document(member);
  }
  return document;
}

}  // namespace

Json::Json() = default;
Json::Json(bool value) : value_(value) {}
Json::Json(double value) : value_(value) {}
// Through its shortest text, so that 0.006f is written as 0.006.
Json::Json(float value) : value_(parse_number(format("{}", value)).value_or(value)) {}
Json::Json(std::string text) : value_(std::move(text)) {}
Json::Json(const char* text) : value_(std::string(text)) {}
Json::Json(Array items) : value_(std::move(items)) {}
Json::Json(const Json& other) = default;
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(const Json& other) = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json Json::object(std::initializer_list<Member> members) {
  Json json;
  json.value_ = Object(members);
  return json;
}

void Json::add(std::string key, Json value) { std::get<Object>(value_).emplace_back(std::move(key), std::move(value)); }

void Json::set_integer(int64_t value) { value_ = value; }

std::vector<std::pair<std::string, std::string>> read_json_texts(std::span<const std::byte> bytes) {
  // An ordered document copies its members as it grows, which a deeply nested one would take past the stack.
  const nlohmann::json document = nlohmann::json::parse(as_text(bytes), nullptr, false);
  std::vector<std::pair<std::string, std::string>> texts;
  if (!document.is_object()) return texts;
  for (const auto& [key, value] : document.items()) {
    if (value.is_string()) texts.emplace_back(key, value.get<std::string>());
  }
  return texts;
}

std::string Json::dump() const { return to_document(*this).dump(2, ' ', true, Document::error_handler_t::replace); }

}  // namespace plumb
