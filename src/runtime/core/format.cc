#define FMT_HEADER_ONLY
// Plumb prints no long double, and nothing by a locale.
#define FMT_USE_LONG_DOUBLE 0
#define FMT_STATIC_THOUSANDS_SEPARATOR ','
#include "runtime/core/format.h"

#include <fmt/format.h>

namespace plumb {

std::string detail::format_arguments(std::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string to_string(const std::vector<int64_t>& numbers) {
  std::string text = "[";
  for (const int64_t number : numbers) text += (text.size() > 1 ? "," : "") + std::to_string(number);
  return text + "]";
}

std::string to_string(const Tensor& tensor) {
  return tensor ? to_string(tensor.dtype()) + to_string(tensor.shape()) : "nothing";
}

}  // namespace plumb
