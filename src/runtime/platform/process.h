#pragma once

#include <atomic>

namespace plumb {

/// Differs in a child that `fork` made, which has the parent's memory but none of its other threads.
int process_id();

/// A mutex that a forked child finds unlocked. What it guards must bear being left at any point.
class ForkSafeMutex {
 public:
  void lock();
  void unlock();
  bool is_held_in_this_process() const { return holder_ == process_id(); }

 private:
  std::atomic<int> holder_{0};
};

}  // namespace plumb
