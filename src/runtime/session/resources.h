#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/platform/process.h"

namespace plumb {

/// What lies behind a `Runtime`.
class Resources {
 public:
  explicit Resources(int default_threads = 0) : default_threads_(default_threads) {}

  int default_threads() const { return default_threads_; }
  /// Whether this is a forked child, which has none of its parent's threads and devices.
  bool is_inherited() const { return process_ != process_id(); }

  /// Held for all that touches a thread pool or a device. A layer callback may run another session within it.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> take_turn() { return std::unique_lock(turn_); }

  /// The pool or device that `key` describes. The first session to ask makes it.
  template <class T, class Make>
  std::shared_ptr<T> shared(const std::string& key, const Make& make) {
    std::shared_ptr<void>& held = by_key_[key];
    if (!held) held = std::shared_ptr<T>(make());
    return std::static_pointer_cast<T>(held);
  }

 private:
  int default_threads_;
  int process_ = process_id();
  std::recursive_mutex turn_;
  std::map<std::string, std::shared_ptr<void>> by_key_;
};

/// The last owner in a forked child leaves them be: their threads cannot be joined there.
std::shared_ptr<Resources> make_resources(int default_threads);

}  // namespace plumb
