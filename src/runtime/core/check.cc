#include "runtime/core/check.h"

namespace plumb {

void throw_error(ErrorCode code, std::string_view pattern, fmt::format_args arguments) {
  throw Error(code, detail::format_arguments(pattern, arguments));
}

void rethrow_in(std::string_view context, const Error& error) {
  throw Error(error.code(), std::string(context) + ": " + error.what());
}

}  // namespace plumb
