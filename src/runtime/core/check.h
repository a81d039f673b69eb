#pragma once

#include <string_view>

#include "plumb/error.h"
#include "runtime/core/format.h"

namespace plumb {

[[noreturn]] void throw_error(ErrorCode code, std::string_view pattern, fmt::format_args arguments);

template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(ErrorCode code, std::string_view pattern, const Args&... arguments) {
  throw_error(code, pattern, fmt::make_format_args(detail::printable(arguments)...));
}

/// States something that a valid model satisfies. The message is formatted only on failure.
template <class... Args>
void require(bool holds, std::string_view pattern, const Args&... arguments) {
  if (!holds) [[unlikely]] {
    fail(ErrorCode::InvalidModel, pattern, arguments...);
  }
}

/// Throws `error` again with `context` (a file, a node) in front of its text.
[[noreturn]] void rethrow_in(std::string_view context, const Error& error);

}  // namespace plumb
