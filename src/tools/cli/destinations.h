#pragma once

#include "tools/command/options.h"

namespace plumb::cli {

/// Puts the files that the command line gives as inputs under the `OverwriteGuard`. Then throws if a file that the
/// command will write is one of them, is named twice, or has no folder. Files are written last, when the work is done
/// and the results may be printed already.
void check_destinations(const Options& options);

}  // namespace plumb::cli
