#include "runtime/platform/process.h"

namespace plumb {

void ForkSafeMutex::lock() {
  const int self = process_id();
  while (holder_.exchange(self) == self) holder_.wait(self);
}

void ForkSafeMutex::unlock() {
  holder_ = 0;
  holder_.notify_all();
}

}  // namespace plumb
