#pragma once

#include <chrono>
#include <exception>

#include "native/bindings.h"

namespace plumb::python {

/// Looks for Ctrl-C and for ONNX Runtime's `RunOptions.terminate` while one run goes on without the GIL.
class Interruption {
 public:
  /// Needs the GIL. `run_options` may be None, and must outlive this.
  explicit Interruption(nb::handle run_options) : run_options_(run_options), is_terminated_(reads_terminate()) {}

  /// Must be called without the GIL.
  bool should_stop() {
    if (is_terminated_ || !is_watching_) return is_terminated_;
    const Clock::time_point now = Clock::now();
    if (next_look_ == Clock::time_point()) next_look_ = now + interval;
    if (now < next_look_) return false;
    const nb::gil_scoped_acquire gil;
    next_look_ = Clock::now() + interval;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      // Only the main thread handles signals.
      const nb::module_ threading = nb::module_::import_("threading");
      is_watching_ = !run_options_.is_none() || threading.attr("current_thread")().is(threading.attr("main_thread")());
      return reads_terminate();
    } catch (const nb::python_error&) {
      raised_ = std::current_exception();
      return true;
    }
  }

  /// Throws what a signal handler raised, if one did.
  void rethrow() const {
    if (raised_) std::rethrow_exception(raised_);
  }

 private:
  using Clock = std::chrono::steady_clock;
  /// Taking the GIL from a busy thread costs 5 ms.
  static constexpr std::chrono::milliseconds interval{100};

  bool reads_terminate() const {
    return !run_options_.is_none() && nb::bool_(nb::getattr(run_options_, "terminate", nb::none()));
  }

  nb::handle run_options_;
  bool is_terminated_;
  bool is_watching_ = true;
  Clock::time_point next_look_;
  std::exception_ptr raised_;
};

}  // namespace plumb::python
