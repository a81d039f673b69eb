#include "io/text.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/format.h"

namespace plumb {
namespace {

void append_utf8(std::string& text, char32_t code) {
  constexpr std::array<unsigned, 4> lead_bits = {0x00, 0xc0, 0xe0, 0xf0};
  const int followers = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(lead_bits[followers] | code >> (6 * followers));
  for (int i = followers - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> char32_t {
    return static_cast<uint8_t>(bytes[at + (big_endian ? 1 : 0)]) |
           static_cast<uint8_t>(bytes[at + (big_endian ? 0 : 1)]) << 8;
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t code = unit(at);
    if (code >> 10 == 0x36 && at + 3 < bytes.size()) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    append_utf8(text, code);
  }
  return text;
}

std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe")) return from_utf16(bytes, false);
  if (bytes.starts_with("\xfe\xff")) return from_utf16(bytes, true);
  return std::string(bytes);
}

/// The plain form of the character that `text` begins with, and the bytes that it replaces.
std::pair<std::string_view, size_t> plain_form(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 8> replacements = {{{"\r\n", "\n"},
                                                                                          {"\r", "\n"},
                                                                                          {"\x1a", ""},
                                                                                          {"\ufeff", ""},
                                                                                          {"\u200b", ""},
                                                                                          {"\u00a0", " "},
                                                                                          {"\u202f", " "},
                                                                                          {"\u2212", "-"}}};
  if (text[0] < ' ' || text[0] > '~') {
    for (const auto& [fancy, plain] : replacements) {
      if (text.starts_with(fancy)) return {plain, fancy.size()};
    }
  }
  return {text.substr(0, 1), 1};
}

/// The length of the character that `text` begins with, or 0 if it is invalid or not safe to print.
size_t printable_length(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return lead >= ' ' && lead <= '~' ? 1 : 0;
  const size_t length = lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf5 ? 4 : 0;
  if (length == 0 || length > text.size()) return 0;
  char32_t code = lead & (0x7f >> length);
  for (const char follower : text.substr(1, length - 1)) {
    if ((follower & 0xc0) != 0x80) return 0;
    code = code << 6 | (follower & 0x3f);
  }
  const char32_t lowest = length == 2 ? 0xa0 : length == 3 ? 0x800 : 0x10000;
  const bool valid = code >= lowest && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  const bool steers = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return valid && !steers ? length : 0;
}

}  // namespace

std::vector<std::string> read_lines(std::span<const std::byte> bytes) {
  const std::string text = to_utf8(as_text(bytes));
  std::vector<std::string> lines(1);
  for (std::string_view rest = text; !rest.empty();) {
    const auto [plain, length] = plain_form(rest);
    if (plain == "\n") {
      lines.emplace_back();
    } else {
      lines.back() += plain;
    }
    rest.remove_prefix(length);
  }
  return lines;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (size_t begin = text.find_first_not_of(separators); begin != std::string_view::npos;) {
    const size_t end = text.find_first_of(separators, begin);
    pieces.push_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < pieces.size(); ++i) text.append(i > 0 ? separator : "").append(pieces[i]);
  return text;
}

std::string_view trim(std::string_view text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

std::string escape_controls(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length > 0) {
      safe += text.substr(0, length);
    } else {
      safe += format("\\x{:02x}", static_cast<uint8_t>(text[0]));
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return safe;
}

}  // namespace plumb
