#pragma once

// Only fmt's small core header is seen here; format.cc holds the one copy of the rest.
#define FMT_ASSERT(condition, message) ((void)0)
#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>

#include "plumb/tensor.h"

namespace plumb {

inline std::string to_string(DType dtype) { return std::string(name_of(dtype)); }
/// "[1,3,224,224]".
std::string to_string(const std::vector<int64_t>& numbers);
/// "float32[1,3,224,224]".
std::string to_string(const Tensor& tensor);

namespace detail {

std::string format_arguments(std::string_view pattern, fmt::format_args arguments);

template <class T>
decltype(auto) printable(const T& value) {
  if constexpr (std::is_arithmetic_v<T> || std::is_convertible_v<const T&, std::string_view>) {
    return (value);
  } else {
    return to_string(value);
  }
}

struct Format {
  template <class... Args>
  std::string operator()(std::string_view pattern, const Args&... arguments) const {
    return format_arguments(pattern, fmt::make_format_args(printable(arguments)...));
  }
};

}  // namespace detail

/// `fmt::format` that also prints any type with a `to_string`. As a function, it would compete with `std::format`.
inline constexpr detail::Format format;

}  // namespace plumb
