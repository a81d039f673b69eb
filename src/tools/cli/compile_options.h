#pragma once

#include "plumb/compiler.h"
#include "tools/command/options.h"

namespace plumb::cli {

/// Adds what the flags for int8, input formats and cuts ask for to `result`, whose `load` is filled already.
void add_transform_options(const Options& options, CompileOptions& result);

}  // namespace plumb::cli
