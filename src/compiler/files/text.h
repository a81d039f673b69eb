#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace plumb {

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The lines of a text file in UTF-8 or UTF-16, with any line ends. The marks that editors and spreadsheets add (byte
/// order marks, no-break spaces, typographic minus signs) become their plain forms.
std::vector<std::string> read_lines(std::span<const std::byte> bytes);

/// The non-empty pieces between any of the `separators`.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);
std::string_view trim(std::string_view text, std::string_view characters = " \t");

/// `text` with control characters, direction overrides and invalid UTF-8 spelled as \xNN, so that a name from a file
/// cannot steer a terminal.
std::string escape_controls(std::string_view text);

}  // namespace plumb
