#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <exception>
#include <new>
#include <system_error>

#include "cli/console.h"
#include "cli/destinations.h"
#include "cli/options.h"
#include "cli/trace_output.h"
#include "core/atomic_file.h"
#include "core/overwrite_guard.h"

namespace plumb::cli {
namespace {

/// Safe in a signal handler, and without memory.
[[noreturn]] void quit(std::string_view message) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  _exit(static_cast<int>(Status::BadInput));
}

/// The main thread writes the files, and holds back interrupts while one has a temporary name. So no other thread may
/// end the process for one.
void send_interrupts_to_main_thread() {
  static const pthread_t main_thread = pthread_self();
  const auto pass_on = [](int signal) {
    if (pthread_equal(pthread_self(), main_thread) != 0) std::signal(signal, SIG_DFL);
    pthread_kill(main_thread, signal);
  };
  for (const int signal : interrupt_signals) {
    if (std::signal(signal, pass_on) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

/// What the surroundings can do to the process ends in an exit status.
void guard_against_signals() {
  send_interrupts_to_main_thread();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS,
              [](int) { quit("error: a mapped file was cut short or became unreadable while it was in use\n"); });
  std::set_terminate([] { quit("error: out of memory, or a fault in Plumb\n"); });
}

Status run_traced(Invocation invocation) {
  check_destinations(invocation.options);
  TraceOutput trace(invocation.options.trace, invocation.options.log_level);
  invocation.options.on_trace = trace.sink();
  const Status status = invocation.command(invocation.options);
  trace.write();
  return status;
}

Status dispatch(int argc, const char* const* argv) {
  try {
    const OverwriteGuard guard;
    const std::optional<Invocation> invocation = parse_arguments(argc, argv);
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

int main(int argc, char** argv) {
  plumb::cli::guard_against_signals();
  return static_cast<int>(plumb::cli::dispatch(argc, argv));
}
