#pragma once

#include <fast_float/fast_float.h>

#include <charconv>
#include <optional>
#include <string_view>

namespace plumb {

/// The number that all of `word` spells, in any locale.
template <class T>
std::optional<T> parse_whole_word(std::string_view word) {
  if (word.starts_with('+') && !word.starts_with("+-")) word.remove_prefix(1);
  T value{};
  const auto is_all = [&](const auto& result) {
    return result.ec == std::errc() && result.ptr == word.data() + word.size();
  };
  if constexpr (std::is_floating_point_v<T>) {
    if (!is_all(fast_float::from_chars(word.data(), word.data() + word.size(), value))) return std::nullopt;
  } else {
    if (!is_all(std::from_chars(word.data(), word.data() + word.size(), value))) return std::nullopt;
  }
  return value;
}

}  // namespace plumb
