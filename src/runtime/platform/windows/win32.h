#pragma once

#include <windows.h>

#include <string>
#include <string_view>
#include <system_error>

namespace plumb {

[[noreturn]] inline void throw_last_error() {
  throw std::system_error(static_cast<int>(GetLastError()), std::system_category());
}

std::wstring to_utf16(std::string_view text);
std::string to_utf8(std::wstring_view text);
/// Absolute, and in the form that may be longer than 260 characters.
std::wstring long_path(const std::string& path);

}  // namespace plumb
