#include "tools/command/console.h"

#include <algorithm>
#include <cstdio>

#include "compiler/files/json.h"
#include "compiler/files/text.h"
#include "runtime/platform/environment.h"

namespace plumb::cli {
namespace {

void print_message(std::string_view kind, int colour, std::string_view message) {
  const bool coloured = stderr_is_terminal() && !environment_variable("NO_COLOR");
  std::string text = coloured ? format("\r\x1b[K\x1b[1;{}m{}:\x1b[0m ", colour, kind) : format("{}: ", kind);
  // A message goes on in indented lines; any other line break comes from a name.
  for (size_t end = message.find("\n "); end != std::string_view::npos; end = message.find("\n ")) {
    text += escape_controls(message.substr(0, end)) + "\n";
    message.remove_prefix(end + 1);
  }
  std::fputs((text + escape_controls(message) + "\n").c_str(), stderr);
}

size_t width_of(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

void print_line(std::string_view line) { std::puts(escape_controls(line).c_str()); }
void print_json(const Json& document) { std::puts(json_text(document).c_str()); }

void print_error(std::string_view message) { print_message("error", 31, message); }
void print_warning(std::string_view message) { print_message("warning", 33, message); }
void print_note(std::string_view message) { print_message("note", 36, message); }
void print_trace(std::string_view message) { print_message("trace", 34, message); }

void print_progress(int64_t done, int64_t total) {
  constexpr int64_t width = 30;
  if (!stderr_is_terminal()) return;
  const std::string bar = format("[{:<{}}] {}/{}", std::string(done * width / total, '#'), width, done, total);
  std::fputs(format("\r\x1b[K{}", done < total ? bar : "").c_str(), stderr);
}

std::string count_of(size_t count, std::string_view noun) {
  return format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

void Table::add(Row row) {
  for (std::string& cell : row) cell = escape_controls(cell);
  row.resize(alignment_.size());
  rows_.push_back(std::move(row));
}

void Table::print() const {
  // One very long name should not push every other row off the screen.
  constexpr size_t widest_column = 60;
  std::vector<size_t> widths(alignment_.size());
  for (const Row& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::clamp(width_of(row[i]), widths[i], widest_column);
  }
  for (const Row& row : rows_) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(width_of(row[i]), widths[i]), ' ');
      line += "  " + (alignment_[i] == 'r' ? padding + row[i] : row[i] + padding);
    }
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

}  // namespace plumb::cli
