#include "compiler/files/text.h"

#include <utf8.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "runtime/core/check.h"

namespace plumb {
namespace {

/// A byte order mark tells UTF-16 from UTF-8.
std::string to_utf8(std::string_view bytes) {
  const bool big_endian = bytes.starts_with("\xfe\xff");
  if (!big_endian && !bytes.starts_with("\xff\xfe")) return std::string(bytes);
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), 2 * units.size());
  if (big_endian) std::ranges::transform(units, units.begin(), [](char16_t unit) { return __builtin_bswap16(unit); });
  try {
    return utf8::utf16to8(units);
  } catch (const utf8::exception&) {
    fail(ErrorCode::InvalidArgument, "it begins as UTF-16, but is not valid; save it as UTF-8");
  }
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
  const std::string_view head = text.substr(0, 4);
  if (utf8::find_invalid(head.begin(), head.end()) == head.begin()) return 0;
  auto end = head.begin();
  const uint32_t code = utf8::next(end, head.end());
  const bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
  const bool steers = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return is_control || steers ? 0 : end - head.begin();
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
