#pragma once

#include <functional>
#include <string>
#include <vector>

#include "plumb/trace.h"

namespace plumb::cli {

/// Collects the events of a command's sessions for `--trace`, and prints them for `--log-level trace`.
class TraceOutput {
 public:
  /// An empty `path` writes no file.
  TraceOutput(std::string path, const std::string& log_level);

  /// Empty if nothing is to be traced. It must not outlive this object.
  std::function<void(const TraceEvent&)> sink();
  /// In the JSON format that Perfetto and Chrome open.
  void write() const;

 private:
  void add(const TraceEvent& event);

  std::string path_;
  bool prints_;
  double origin_us_;
  std::vector<TraceEvent> events_;
};

}  // namespace plumb::cli
