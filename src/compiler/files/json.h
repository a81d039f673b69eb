#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <span>

#include "compiler/files/json_fwd.h"

namespace plumb {

template <class T, class>
struct JsonSerializer : nlohmann::adl_serializer<T> {};

template <>
struct JsonSerializer<float> {
  /// Through its shortest text, so that 0.006f is written as 0.006.
  static void to_json(Json& json, float value);
};

template <class T>
struct JsonSerializer<std::optional<T>> {
  static void to_json(Json& json, const std::optional<T>& value) { json = value ? Json(*value) : Json(); }
};

/// The members of a JSON object whose values are text, by name. Anything else, also a damaged document, gives none.
std::vector<std::pair<std::string, std::string>> read_json_texts(std::span<const std::byte> bytes);

/// An array of `convert(item)` for each of `items`.
template <class Items, class Convert>
Json json_array(const Items& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

}  // namespace plumb
