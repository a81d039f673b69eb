#include "tools/cli/trace_output.h"

#include <cmath>
#include <map>

#include "compiler/files/json.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"
#include "runtime/plan/trace.h"
#include "runtime/platform/atomic_file.h"
#include "tools/command/console.h"

namespace plumb::cli {
namespace {

/// Keeps the file of a long benchmark small enough to open.
constexpr size_t most_events = 500'000;

std::string track_of(const TraceEvent& event) { return event.on_device ? event.backend + " device" : event.backend; }

/// Perfetto wants the events of a track to nest, in whole nanoseconds. Eighths of a microsecond are exact there too, so
/// an event that ends as the next starts cannot come to overlap it.
double on_grid(double microseconds) { return std::round(microseconds * 8) / 8; }

Json event_json(const TraceEvent& event, int64_t track, double origin_us) {
  Json details = Json::object();
  for (const auto& [key, word] : event.words) details[key] = word;
  for (const auto& [key, number] : event.numbers) details[key] = number;
  const bool is_work = event.kind == "layer" || event.kind == "dispatch";
  const std::string name = is_work              ? event.name
                           : event.name.empty() ? event.kind
                                                : format("{} {}", event.kind, event.name);
  const double start = event.start_us - origin_us;
  return Json::object({{"name", name},
                       {"cat", event.kind},
                       {"ph", "X"},
                       {"ts", on_grid(start)},
                       {"dur", on_grid(start + event.duration_us) - on_grid(start)},
                       {"pid", 1},
                       {"tid", track},
                       {"args", details}});
}

}  // namespace

TraceOutput::TraceOutput(std::string path, const std::string& log_level)
    : path_(std::move(path)), prints_(lowercase(log_level) == "trace"), origin_us_(Trace::now_us()) {
  if (!prints_ && lowercase(log_level) != "info")
    fail(ErrorCode::InvalidArgument, "--log-level is info or trace, not '{}'", log_level);
}

std::function<void(const TraceEvent&)> TraceOutput::sink() {
  if (path_.empty() && !prints_) return {};
  return [this](const TraceEvent& event) { add(event); };
}

void TraceOutput::add(const TraceEvent& event) {
  if (!path_.empty() && events_.size() < most_events) {
    events_.push_back(event);
    if (events_.size() == most_events)
      print_warning(format("the trace file keeps only the first {} events", most_events));
  }
  if (!prints_) return;
  std::string line = format("{:10.3f} ms {} {}", (event.start_us - origin_us_) / 1000, event.backend, event.kind);
  if (!event.name.empty()) line += format(" '{}'", event.name);
  for (const auto& [key, word] : event.words) line += format(" {}={}", key, word);
  for (const auto& [key, number] : event.numbers) line += format(" {}={}", key, number);
  if (event.duration_us > 0) line += format(" {}={:.1f}", event.on_device ? "device_us" : "us", event.duration_us);
  print_trace(line);
}

void TraceOutput::write() const {
  if (path_.empty()) return;
  Json::array_t items;
  std::map<std::string, int64_t> tracks;
  for (const TraceEvent& event : events_) {
    const auto [track, is_new] = tracks.try_emplace(track_of(event), std::ssize(tracks) + 1);
    if (is_new) {
      items.push_back(Json::object({{"name", "thread_name"},
                                    {"ph", "M"},
                                    {"pid", 1},
                                    {"tid", track->second},
                                    {"args", Json::object({{"name", track->first}})}}));
    }
    items.push_back(event_json(event, track->second, origin_us_));
  }
  write_file(path_, json_text(Json::object({{"traceEvents", std::move(items)}})));
}

}  // namespace plumb::cli
