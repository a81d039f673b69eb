#include "runtime/platform/process.h"

#include <chrono>
#include <thread>

namespace plumb {

void ForkSafeMutex::lock() {
  const int self = process_id();
  while (holder_.exchange(self) == self) {
#ifdef _WIN32
    // There, g++ 12's atomic wait loses wake-ups.
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
#else
    holder_.wait(self);
#endif
  }
}

void ForkSafeMutex::unlock() {
  holder_ = 0;
  holder_.notify_all();
}

}  // namespace plumb
