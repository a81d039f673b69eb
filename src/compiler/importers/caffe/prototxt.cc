#include "compiler/importers/caffe/prototxt.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "compiler/files/text.h"
#include "compiler/importers/caffe/caffe_importer.h"
#include "runtime/core/check.h"
#include "runtime/core/limits.h"
#include "runtime/core/text.h"

namespace plumb {
namespace caffe {
namespace {

/// The largest published networks take under 1 MiB.
constexpr size_t most_text_bytes = size_t{16} << 20;

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.' || letter == '-' ||
         letter == '+';
}

class Parser {
 public:
  explicit Parser(std::span<const std::byte> bytes) : text_(join(read_lines(bytes), "\n")) {}

  Field parse() {
    Field file;
    while (peek() != end) read_field(file, 0);
    return file;
  }

 private:
  static constexpr int end = -1;

  /// The next character that is no blank or comment.
  int peek() {
    for (bool in_comment = false; at_ < text_.size(); ++at_) {
      const auto letter = static_cast<unsigned char>(text_[at_]);
      in_comment = letter != '\n' && (in_comment || letter == '#');
      if (letter == '\n') ++line_;
      if (!in_comment && std::isspace(letter) == 0) return letter;
    }
    return end;
  }

  bool take(char wanted) {
    if (peek() != wanted) return false;
    ++at_;
    return true;
  }

  [[noreturn]] void expected(std::string_view what) {
    constexpr size_t shown = 30;
    if (peek() == end) fail(ErrorCode::InvalidModel, "line {}: expected {}, but the file ends", line_, what);
    const std::string rest = text_.substr(at_, shown);
    const bool is_curly = rest.starts_with("“") || rest.starts_with("‘");
    fail(ErrorCode::InvalidModel, "line {}: expected {}, but found '{}'{}", line_, what,
         escape_controls(rest.substr(0, rest.find('\n'))), is_curly ? "; use straight quotes" : "");
  }

  std::string read_word() {
    const size_t start = at_;
    while (at_ < text_.size() && is_word_letter(text_[at_])) ++at_;
    return text_.substr(start, at_ - start);
  }

  /// Takes up to `most` digits.
  char read_code(int base, int most) {
    int code = 0;
    for (; most > 0 && at_ < text_.size(); --most, ++at_) {
      const size_t digit = std::string_view("0123456789abcdef", base).find(lowercase({&text_[at_], 1}));
      if (digit == std::string_view::npos) break;
      code = code * base + static_cast<int>(digit);
    }
    return static_cast<char>(code);
  }

  char read_escape() {
    if (text_[at_] >= '0' && text_[at_] <= '7') return read_code(8, 3);
    const char letter = text_[at_++];
    if (letter == 'x') return read_code(16, 2);
    const size_t named = std::string_view("abfnrtv").find(letter);
    return named == std::string_view::npos ? letter : "\a\b\f\n\r\t\v"[named];
  }

  void append_string(std::string& value) {
    const char quote = text_[at_++];
    for (bool escaped = false;;) {
      require(at_ < text_.size() && text_[at_] != '\n', "line {}: a string lacks its closing {}", line_, quote);
      if (std::exchange(escaped, false)) {
        value += read_escape();
        continue;
      }
      const char letter = text_[at_++];
      if (letter == quote) return;
      escaped = letter == '\\';
      if (!escaped) value += letter;
    }
  }

  void read_block(Field& block, char closing, int depth) {
    if (depth >= limits::nesting) {
      fail(ErrorCode::LimitExceeded, "line {}: blocks are nested past the limit of {} levels", line_, limits::nesting);
    }
    while (!take(closing)) {
      require(peek() != end, "line {}: the block '{}' is never closed: a '{}' is missing, or the file is truncated",
              block.line, block.name, closing);
      read_field(block, depth + 1);
      require(block.fields.empty() || block.fields.back().name != "layer" || block.name == "layers",
              "line {}: the block '{}' is not closed before the next layer: a '{}' is missing", block.line, block.name,
              closing);
    }
  }

  Field read_value(const std::string& name, int64_t line, int depth) {
    Field field{name, line};
    if (const bool braces = take('{'); braces || take('<')) {
      read_block(field, braces ? '}' : '>', depth);
      return field;
    }
    field.is_block = false;
    if (peek() != '"' && peek() != '\'') {
      field.value = read_word();
      if (field.value.empty()) expected(format("a value for '{}'", name));
      require(peek() != ':' && peek() != '{', "line {}: '{}' has no value", line, name);
      return field;
    }
    while (peek() == '"' || peek() == '\'') append_string(field.value);
    return field;
  }

  void read_field(Field& parent, int depth) {
    constexpr size_t longest_name = 100;
    if (peek() == end || std::isalpha(peek()) == 0) expected("a field's name");
    const int64_t line = line_;
    const std::string name = lowercase(read_word());
    require(name.size() <= longest_name, "line {}: a field's name has over {} letters", line, longest_name);
    if (!take(':') && peek() != '{' && peek() != '<') expected(format("':' or '{{' after '{}'", name));
    if (!take('[')) {
      parent.fields.push_back(read_value(name, line, depth));
    } else {
      while (!take(']')) {
        parent.fields.push_back(read_value(name, line, depth));
        if (!take(',') && peek() != ']') expected("',' or ']'");
      }
    }
    if (!take(',')) take(';');
  }

  std::string text_;
  size_t at_ = 0;
  int64_t line_ = 1;
};

bool starts_network_field(std::string_view line) {
  line = trim(line);
  const size_t mark = line.find_first_of(":{<");
  const std::string name = lowercase(trim(line.substr(0, mark)));
  if (name == "layer" || name == "layers") return true;
  if (mark == std::string_view::npos) return false;
  // A whole network may stand on one line, behind its name.
  if (name == "name") return line.find("layer") != std::string_view::npos && line.find('{') != std::string_view::npos;
  return name == "input" || name == "input_dim" || name == "input_shape";
}

}  // namespace

Field parse_prototxt(std::span<const std::byte> bytes) {
  if (bytes.size() > most_text_bytes) {
    fail(ErrorCode::LimitExceeded, "the text is past the limit of {} MiB", most_text_bytes >> 20);
  }
  return Parser(bytes).parse();
}

}  // namespace caffe

bool looks_like_prototxt(std::span<const std::byte> bytes) {
  constexpr size_t head_bytes = 1 << 16;
  const auto is_binary = [](unsigned char letter) { return letter < '\t'; };
  for (const std::string& line : read_lines(bytes.first(std::min(bytes.size(), head_bytes)))) {
    if (std::any_of(line.begin(), line.end(), is_binary)) return false;
    if (caffe::starts_network_field(std::string_view(line).substr(0, line.find('#')))) return true;
  }
  return false;
}

}  // namespace plumb
