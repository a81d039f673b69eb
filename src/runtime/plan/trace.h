#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "plumb/trace.h"
#include "runtime/core/build_parts.h"

namespace plumb {

/// Where one backend reports what it does. By default that is nowhere; test it before making an event.
class Trace {
 public:
  using Sink = std::function<void(const TraceEvent&)>;
  using Words = decltype(TraceEvent::words);
  using Numbers = decltype(TraceEvent::numbers);

  Trace() = default;
  Trace(std::string backend, Sink sink) : backend_(std::move(backend)), sink_(std::move(sink)) {}

  explicit operator bool() const { return has_tracing && sink_; }
  static double now_us();

  void add(TraceEvent event) const;
  void instant(std::string kind, std::string name, Words words = {}, Numbers numbers = {}) const;
  /// For what began at `start_us` and has just ended.
  void span(double start_us, std::string kind, std::string name, Words words = {}, Numbers numbers = {}) const;

 private:
  std::string backend_;
  Sink sink_;
};

}  // namespace plumb
