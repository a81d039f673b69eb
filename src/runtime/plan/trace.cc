#include "runtime/plan/trace.h"

#include <chrono>

namespace plumb {

double Trace::now_us() {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void Trace::add(TraceEvent event) const {
  event.backend = backend_;
  if (sink_) sink_(event);
}

void Trace::instant(std::string kind, std::string name, Words words, Numbers numbers) const {
  add({std::move(kind), std::move(name), {}, now_us(), 0, false, std::move(words), std::move(numbers)});
}

void Trace::span(double start_us, std::string kind, std::string name, Words words, Numbers numbers) const {
  add({std::move(kind),
       std::move(name),
       {},
       start_us,
       now_us() - start_us,
       false,
       std::move(words),
       std::move(numbers)});
}

}  // namespace plumb
