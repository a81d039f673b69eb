#include "compiler/files/json.h"

#include "compiler/files/numbers.h"
#include "compiler/files/text.h"
#include "runtime/core/format.h"

namespace plumb {

void JsonSerializer<float>::to_json(Json& json, float value) {
  json = parse_number(format("{}", value)).value_or(value);
}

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

std::string json_text(const Json& document) { return document.dump(2, ' ', true, Json::error_handler_t::replace); }

}  // namespace plumb
