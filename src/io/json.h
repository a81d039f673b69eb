#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace plumb {

/// A JSON document under construction. It keeps nlohmann-json, which is slow to compile, out of its users.
class Json {
 public:
  using Member = std::pair<std::string, Json>;
  using Array = std::vector<Json>;
  using Object = std::vector<Member>;
  using Value = std::variant<std::monostate, bool, int64_t, double, std::string, Array, Object>;

  // Values convert implicitly, so that a document reads like the JSON it becomes.
  Json();
  Json(bool value);
  Json(double value);
  Json(float value);
  Json(std::string text);
  Json(const char* text);
  Json(Array items);
  template <class T>
  requires std::is_integral_v<T> Json(T value) : Json() { set_integer(static_cast<int64_t>(value)); }
  template <class T>
  Json(const std::vector<T>& items) : Json(Array(items.begin(), items.end())) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  static Json object(std::initializer_list<Member> members = {});
  /// Appends a member to an object.
  void add(std::string key, Json value);

  const Value& value() const { return value_; }
  /// Always valid, and pure ASCII: NaN and infinity become null, and invalid UTF-8 becomes U+FFFD.
  std::string dump() const;

 private:
  void set_integer(int64_t value);

  Value value_;
};

/// The members of a JSON object whose values are text, by name. Anything else, also a damaged document, gives none.
std::vector<std::pair<std::string, std::string>> read_json_texts(std::span<const std::byte> bytes);

/// An array of `convert(item)` for each of `items`.
template <class Items, class Convert>
Json json_array(const Items& items, Convert convert) {
  Json::Array array;
  array.reserve(items.size());
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

}  // namespace plumb
