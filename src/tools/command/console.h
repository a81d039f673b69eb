#pragma once

// All that the command prints passes through here, so no name from a file reaches the terminal unescaped.

#include <string>
#include <string_view>
#include <vector>

#include "compiler/files/json_fwd.h"
#include "runtime/core/format.h"

namespace plumb::cli {

void print_line(std::string_view line = {});
template <class... Args>
void print(std::string_view pattern, const Args&... arguments) {
  print_line(format(pattern, arguments...));
}
void print_json(const Json& document);

// These go to stderr, in colour on a terminal.
void print_error(std::string_view message);
void print_warning(std::string_view message);
void print_note(std::string_view message);
void print_trace(std::string_view message);
/// Only on a terminal. The line is wiped when all is done.
void print_progress(int64_t done, int64_t total);

/// "1 step", "2 steps".
std::string count_of(size_t count, std::string_view noun);

/// Aligned columns, indented by two spaces.
class Table {
 public:
  using Row = std::vector<std::string>;

  /// `alignment` has an 'l' or an 'r' for each column.
  explicit Table(std::string alignment) : alignment_(std::move(alignment)) {}

  void add(Row row);
  void print() const;

 private:
  std::string alignment_;
  std::vector<Row> rows_;
};

}  // namespace plumb::cli
