#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace plumb::cpu {

/// Shares tasks between the calling thread and workers that spin through an inference and sleep soon after it.
///
/// Each thread starts on its own stretch of the tasks, so that it meets the data it wrote in the step before, and then
/// steals from the ends of the others. The caller waits for tasks, not for threads: a worker that is asleep or
/// descheduled holds nobody up.
class ThreadPool {
 public:
  /// Workers start when they are first needed.
  explicit ThreadPool(int threads, int shares_per_thread = 1)
      : stretches_(threads), shares_per_thread_(shares_per_thread) {}
  ~ThreadPool();

  int threads() const { return static_cast<int>(stretches_.size()); }
  /// Into how many parts a step should cut each thread's work, so that quick cores can take from slow ones.
  int shares_per_thread() const { return shares_per_thread_; }

  /// Calls `body(task, thread)` for every task in [0, count). It must not throw. One thread at a time may call this.
  template <class Body>
  void run(int64_t count, const Body& body) {
    if (count <= 1 || threads() == 1) {
      for (int64_t task = 0; task < count; ++task) body(task, 0);
      return;
    }
    share(count, &body,
          [](const void* job, int64_t task, int thread) { (*static_cast<const Body*>(job))(task, thread); });
  }

  /// While busy, idle workers expect more tasks and spin for longer.
  void set_busy(bool busy) { busy_.store(busy, std::memory_order_relaxed); }

 private:
  using Call = void (*)(const void* job, int64_t task, int thread);

  /// The first unclaimed task in the low half, and the end in the high half.
  struct alignas(128) Stretch {
    std::atomic<uint64_t> tasks{0};
    const void* job = nullptr;
    Call call = nullptr;
  };

  void share(int64_t count, const void* job, Call call);
  int64_t drain(int thread);
  void work(int thread);
  void wake_sleepers();

  std::vector<Stretch> stretches_;
  int shares_per_thread_;
  std::vector<std::thread> workers_;
  bool started_ = false;
  alignas(128) std::atomic<int64_t> finished_by_workers_{0};
  int64_t expected_from_workers_ = 0;
  // Not an atomic's own wait, which loses wake-ups in g++ 12 on Windows.
  alignas(128) std::mutex sleeping_;
  std::condition_variable alarm_;
  std::atomic<int> sleepers_{0};
  std::atomic<bool> busy_{false};
  std::atomic<bool> stopping_{false};
};

}  // namespace plumb::cpu
