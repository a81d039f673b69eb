#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/command/options.h"

namespace plumb::remote {

/// For `--target`: runs the command on the board, and brings back what it prints and writes.
cli::Status run_on_target(const cli::Invocation& invocation);

/// The board's side. The working folder is the cache, and `scratch` is an empty folder that the caller removes.
[[noreturn]] void serve(const std::string& scratch,
                        const std::function<cli::Status(const std::vector<std::string>& arguments)>& run);

}  // namespace plumb::remote
