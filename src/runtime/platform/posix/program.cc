#include "runtime/platform/program.h"

#include <pthread.h>
#include <unistd.h>
#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include <climits>
#include <csignal>
#include <cstdlib>
#include <exception>

#include "runtime/platform/posix/posix.h"

namespace plumb {
namespace {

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

}  // namespace

void quit(std::string_view message) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, message.data(), message.size());
  _exit(2);
}

std::vector<std::string> start_program(int argc, const char* const* argv) {
  send_interrupts_to_main_thread();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS,
              [](int) { quit("error: a mapped file was cut short or became unreadable while it was in use\n"); });
  std::set_terminate([] { quit("error: out of memory, or a fault in Plumb\n"); });
  return {argv, argv + argc};
}

std::string program_path() {
  char link[PATH_MAX] = "/proc/self/exe";
#ifdef __APPLE__
  uint32_t size = sizeof link;
  _NSGetExecutablePath(link, &size);
#endif
  char path[PATH_MAX];
  return realpath(link, path) != nullptr ? path : "";
}

}  // namespace plumb
