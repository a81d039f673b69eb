#include "runtime/backends/cpu/thread_pool.h"

#include <chrono>
#include <system_error>

namespace plumb::cpu {
namespace {

using namespace std::chrono_literals;

/// Long enough to bridge a step on one thread, and the gap between back-to-back runs.
constexpr auto spin_while_busy = 5ms;
constexpr auto spin_after_run = 200us;
/// After this many turns a waiting thread offers its core, in case the one it waits for needs it.
constexpr int turns_per_yield = 1024;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
  asm volatile("yield");
#endif
}

constexpr uint64_t one_off_the_end = uint64_t{1} << 32;
uint32_t first_of(uint64_t tasks) { return static_cast<uint32_t>(tasks); }
uint32_t end_of(uint64_t tasks) { return static_cast<uint32_t>(tasks >> 32); }
bool has_work(uint64_t tasks) { return first_of(tasks) < end_of(tasks); }

}  // namespace

ThreadPool::~ThreadPool() {
  stopping_ = true;
  wake_sleepers();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::wake_sleepers() {
  // A worker that has found no work holds the lock until it sleeps.
  const std::lock_guard lock(sleeping_);
  alarm_.notify_all();
}

void ThreadPool::share(int64_t count, const void* job, Call call) {
  if (!started_) {
    started_ = true;
    try {
      for (int thread = 1; thread < threads(); ++thread) workers_.emplace_back([this, thread] { work(thread); });
    } catch (const std::system_error&) {
      // The system allows no more threads; those that exist steal the others' tasks.
    }
  }
  const auto boundary = [&](int thread) { return static_cast<uint64_t>((count * thread + threads() - 1) / threads()); };
  for (int thread = threads() - 1; thread >= 0; --thread) {
    Stretch& stretch = stretches_[thread];
    stretch.job = job;
    stretch.call = call;
    stretch.tasks.store(boundary(thread) | boundary(thread + 1) << 32);
  }
  if (sleepers_ > 0) wake_sleepers();
  expected_from_workers_ += count - drain(0);
  for (int turn = 1; finished_by_workers_.load(std::memory_order_acquire) != expected_from_workers_; ++turn) {
    turn % turns_per_yield == 0 ? std::this_thread::yield() : relax();
  }
}

int64_t ThreadPool::drain(int thread) {
  int64_t finished = 0;
  for (int distance = 0; distance < threads(); ++distance) {
    Stretch& stretch = stretches_[(thread + distance) % threads()];
    const bool own = distance == 0;
    uint64_t tasks = stretch.tasks.load(std::memory_order_relaxed);
    while (has_work(tasks)) {
      if (!stretch.tasks.compare_exchange_weak(tasks, own ? tasks + 1 : tasks - one_off_the_end)) continue;
      // The job is read only after a claim, which keeps it alive.
      stretch.call(stretch.job, own ? first_of(tasks) : end_of(tasks) - 1, thread);
      ++finished;
      tasks = stretch.tasks.load(std::memory_order_relaxed);
    }
  }
  return finished;
}

void ThreadPool::work(int thread) {
  using Clock = std::chrono::steady_clock;
  const std::atomic<uint64_t>& tasks = stretches_[thread].tasks;
  while (!stopping_) {
    Clock::time_point idle_since;
    for (int turn = 1; !has_work(tasks.load(std::memory_order_relaxed)); ++turn) {
      relax();
      if (turn % turns_per_yield != 0) continue;
      if (stopping_) return;
      std::this_thread::yield();
      if (turn == turns_per_yield) idle_since = Clock::now();
      if (Clock::now() - idle_since < (busy_.load(std::memory_order_relaxed) ? spin_while_busy : spin_after_run))
        continue;
      std::unique_lock lock(sleeping_);
      ++sleepers_;
      if (!has_work(tasks) && !stopping_) alarm_.wait(lock);
      --sleepers_;
      turn = 0;
    }
    if (const int64_t finished = drain(thread); finished > 0) finished_by_workers_ += finished;
  }
}

}  // namespace plumb::cpu
