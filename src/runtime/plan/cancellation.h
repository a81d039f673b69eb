#pragma once

#include <atomic>
#include <functional>

#include "runtime/core/check.h"

namespace plumb {

/// Ends a run between two steps.
struct Cancellation {
  /// Any thread, or a signal handler, may set it.
  std::atomic<bool> requested{false};
  /// Asked on the running thread, if given.
  std::function<bool()> should_stop;

  void check() const {
    if (requested.load(std::memory_order_relaxed) || (should_stop && should_stop())) stop();
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] static void stop() { fail(ErrorCode::Cancelled, "the run was cancelled"); }
};

}  // namespace plumb
