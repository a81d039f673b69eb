#include "runtime/graph/fields.h"

#include <algorithm>

#include "runtime/core/check.h"

namespace plumb {

void FieldVisitor::operator()(std::string_view name, bool& value) {
  int64_t number = value ? 1 : 0;
  integer(name, number);
  value = number != 0;
}

size_t FieldVisitor::choice(std::string_view name, std::span<const std::string_view> choices, size_t current) {
  std::string chosen(choices[current]);
  text(name, chosen);
  const auto found = std::find(choices.begin(), choices.end(), chosen);
  if (found == choices.end()) {
    fail(ErrorCode::Unsupported, "attribute '{}' is '{}', which this version of Plumb does not know", name, chosen);
  }
  return found - choices.begin();
}

}  // namespace plumb
