#pragma once

#include <span>
#include <string>

#include "tools/remote/wire.h"

namespace plumb::remote {

/// For ssh to run. It names the board's kind, takes a command for that kind, and starts it with `serve_flag`.
std::string shell_command();
constexpr std::string_view serve_flag = "--serve-target";

/// Talks to that script until the board's command runs.
void start_command(Wire& wire);

/// The name of a file in the board's cache.
std::string hash_name(std::span<const std::byte> content);

}  // namespace plumb::remote
