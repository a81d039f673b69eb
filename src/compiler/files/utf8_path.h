#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// Plumb's paths are UTF-8. On Windows, std::filesystem would read a plain string in the user's code page.
namespace plumb {

inline std::filesystem::path to_path(std::string_view text) { return std::u8string(text.begin(), text.end()); }

inline std::string text_of(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

}  // namespace plumb
