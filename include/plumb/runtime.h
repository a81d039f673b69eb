#pragma once

#include <memory>

#include "plumb/export.h"

namespace plumb {

/// Owns worker threads and GPU devices. Sessions that are given one runtime share those, and their runs take turns.
/// Copies refer to the same runtime, which lives as long as any of them or of its sessions.
class PLUMB_API Runtime {
 public:
  /// `threads` is for the sessions that leave their own number at 0.
  explicit Runtime(int threads = 0);

 private:
  friend struct ApiAccess;

  std::shared_ptr<class Resources> resources_;
};

}  // namespace plumb
