#include "runtime/core/text.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

namespace plumb {
namespace {

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 0; i < to.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i] ? 0 : 1);
      diagonal = std::exchange(row[i + 1], std::min({replaced, row[i] + 1, row[i + 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string lowercase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if ('A' <= letter && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string quoted_list(std::span<const std::string> names) {
  std::string list;
  for (const std::string& name : names) list.append(list.empty() ? "'" : ", '").append(name).append("'");
  return list;
}

std::string nearest_name(std::string_view name, std::span<const std::string> choices) {
  const std::string wanted = lowercase(name);
  std::string nearest;
  size_t least = SIZE_MAX;
  for (const std::string& choice : choices) {
    const size_t distance = edit_distance(wanted, lowercase(choice));
    if (distance >= least) continue;
    least = distance;
    nearest = choice;
  }
  return nearest;
}

}  // namespace plumb
