#pragma once

#include "tools/command/compile_flags.h"

namespace plumb::cli {

/// Reads `flags.config`, in Plumb's own names or as an `hb_compile` file, and adds to `flags` what no flag expresses.
/// The caller adds the file's name to errors.
std::vector<Setting> read_config(CompileFlags& flags);

}  // namespace plumb::cli
