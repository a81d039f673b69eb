#pragma once

#include <string_view>

#include "plumb/export.h"

/// The version of these headers.
#define PLUMB_VERSION "0.1.0"

namespace plumb {

/// The version of the library in use, such as "0.1.0".
PLUMB_API std::string_view version();

}  // namespace plumb
