#pragma once

namespace plumb {

/// Implemented by a backend that keeps copies of inputs from run to run. Another backend may write to those inputs in
/// a run that leaves this one out.
class RunListener {
 public:
  virtual ~RunListener() = default;
  virtual void begin_run() = 0;
};

}  // namespace plumb
