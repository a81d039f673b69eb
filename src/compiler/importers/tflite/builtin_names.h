#pragma once

#include <cstdint>
#include <string_view>

namespace plumb::tflite {

/// The name of a value of the schema's `BuiltinOperator`, or a placeholder for one that is newer than Plumb.
std::string_view builtin_name(int64_t code);

}  // namespace plumb::tflite
