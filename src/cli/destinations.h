#pragma once

#include "cli/options.h"

namespace plumb::cli {

/// Throws if a file that the command will write has no folder, or is one of its models. Files are written last, when
/// the work is done and the results may be printed already.
void check_destinations(const Options& options);

}  // namespace plumb::cli
