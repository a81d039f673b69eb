#pragma once

namespace plumb {

/// Implemented by a backend that can time its choices on its device, and store the winners in its blob.
class Tunable {
 public:
  virtual ~Tunable() = default;
  /// Applies to each later `compile`.
  virtual void start_tuning() = 0;
};

}  // namespace plumb
