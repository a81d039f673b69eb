#pragma once

#include <string>
#include <string_view>
#include <vector>

// For a program of Plumb's own. The libraries leave a host's signals and console alone.
namespace plumb {

/// Prints the message and exits with status 2. Safe in a signal handler, and without memory.
[[noreturn]] void quit(std::string_view message);

/// Makes what the surroundings can do to the process end in an exit status, and returns its arguments as UTF-8. The
/// main thread calls it first.
std::vector<std::string> start_program(int argc, const char* const* argv);

/// Empty if the system does not say.
std::string program_path();

}  // namespace plumb
