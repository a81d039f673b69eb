#include "runtime/platform/signals.h"

#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <exception>

#include "runtime/platform/atomic_file.h"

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

void guard_against_signals() {
  send_interrupts_to_main_thread();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGBUS,
              [](int) { quit("error: a mapped file was cut short or became unreadable while it was in use\n"); });
  std::set_terminate([] { quit("error: out of memory, or a fault in Plumb\n"); });
}

}  // namespace plumb
