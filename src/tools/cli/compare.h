#pragma once

#include "tools/command/options.h"
#include "tools/verify/verify.h"

namespace plumb::cli {

/// `verify --compare`: finds the inputs of each run that the data holds, and diagnoses it.
VerifyReport compare_with_dumps(const Options& options, const Subject& subject);

}  // namespace plumb::cli
