#include <cerrno>
#include <cstdio>
#include <exception>
#include <new>
#include <system_error>

#include "runtime/platform/overwrite_guard.h"
#include "runtime/platform/program.h"
#include "tools/cli/destinations.h"
#include "tools/cli/trace_output.h"
#include "tools/command/console.h"
#include "tools/command/options.h"
#include "tools/remote/board.h"
#include "tools/remote/remote.h"

namespace plumb::cli {
namespace {

Status run_traced(Invocation invocation) {
  check_destinations(invocation.options);
  if (!invocation.options.target.empty()) return remote::run_on_target(invocation);
  TraceOutput trace(invocation.options.trace, invocation.options.log_level);
  invocation.options.on_trace = trace.sink();
  const Status status = invocation.command(invocation.options);
  trace.write();
  return status;
}

Status dispatch(const std::vector<std::string>& arguments) {
  try {
    if (arguments.size() == 3 && arguments[1] == remote::serve_flag) remote::serve(arguments[2], dispatch);
    const OverwriteGuard guard;
    const std::optional<Invocation> invocation = parse_arguments(arguments);
    const Status status = invocation ? run_traced(*invocation) : Status::Success;
    // A reader that has seen enough, such as `head`, is no failure.
    if ((std::fflush(stdout) != 0 || std::ferror(stdout) != 0) && errno != EPIPE) {
      throw std::system_error(errno, std::generic_category(), "cannot write the results");
    }
    return status;
  } catch (const std::bad_alloc&) {
    quit("error: out of memory\n");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return Status::BadInput;
}

}  // namespace
}  // namespace plumb::cli

int main(int argc, char** argv) { return static_cast<int>(plumb::cli::dispatch(plumb::start_program(argc, argv))); }
