#pragma once

#include <string_view>

// For a program of Plumb's own. The libraries leave a host's signals alone.
namespace plumb {

/// Prints the message and exits with status 2. Safe in a signal handler, and without memory.
[[noreturn]] void quit(std::string_view message);

/// Makes what the surroundings can do to the process end in an exit status. The main thread calls it first.
void guard_against_signals();

}  // namespace plumb
