#pragma once

#include <cerrno>
#include <csignal>
#include <system_error>

namespace plumb {

constexpr int interrupt_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

[[noreturn]] inline void throw_errno() { throw std::system_error(errno, std::generic_category()); }

/// Repeats a call that a signal cut short, and throws if it fails.
template <class Call>
auto checked(const Call& call) {
  while (true) {
    if (const auto result = call(); result >= 0) return result;
    if (errno != EINTR) throw_errno();
  }
}

}  // namespace plumb
