#include "runtime/backends/cpu/thread_pool.h"

#include <gtest/gtest.h>

#include <chrono>

namespace plumb::test {
namespace {

using cpu::ThreadPool;
using namespace std::chrono_literals;

/// Plain counters, so that a thread sanitizer also checks that the caller sees what the tasks wrote.
testing::AssertionResult runs_each_task_once(ThreadPool& pool, int64_t count) {
  std::vector<int> runs(count);
  std::vector<int64_t> by_thread(pool.threads());
  pool.run(count, [&](int64_t task, int thread) {
    ++runs[task];
    ++by_thread.at(thread);
  });
  int64_t total = 0;
  for (const int64_t tasks : by_thread) total += tasks;
  if (total == count && runs == std::vector<int>(count, 1)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "of " << count << " tasks on " << pool.threads() << " threads";
}

/// Each task waits for all the others, which only as many live threads as tasks can finish.
bool all_threads_take_part(ThreadPool& pool) {
  std::atomic<int> arrived = 0;
  std::atomic<bool> gave_up = false;
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  pool.run(pool.threads(), [&](int64_t, int) {
    for (++arrived; arrived < pool.threads() && !gave_up; std::this_thread::yield()) {
      if (std::chrono::steady_clock::now() > deadline) gave_up = true;
    }
  });
  return !gave_up;
}

TEST(ThreadPools, RunEveryTaskOnce) {
  for (const int threads : {1, 2, 3, 7}) {
    ThreadPool pool(threads);
    for (const int64_t count : {0, 1, 2, 3, 6, 7, 8, 1000, 100'000}) EXPECT_TRUE(runs_each_task_once(pool, count));
  }
}

TEST(ThreadPools, KeepManyShortJobsApart) {
  ThreadPool pool(3);
  pool.set_busy(true);
  for (int job = 0; job < 20'000; ++job) ASSERT_TRUE(runs_each_task_once(pool, 2 + job % 5));
}

TEST(ThreadPools, WorkWithFarMoreThreadsThanCores) {
  ThreadPool pool(4 * static_cast<int>(std::thread::hardware_concurrency()) + 5);
  for (int job = 0; job < 200; ++job) ASSERT_TRUE(runs_each_task_once(pool, job));
  EXPECT_TRUE(all_threads_take_part(pool));
}

TEST(ThreadPools, WakeTheirWorkersFromSleep) {
  ThreadPool pool(4);
  // Around the moment at which idle workers go to sleep, and long after it.
  for (const auto pause : {0us, 100us, 200us, 300us, 500us, 1000us, 30'000us, 30'000us}) {
    ASSERT_TRUE(all_threads_take_part(pool));
    std::this_thread::sleep_for(pause);
  }
}

TEST(ThreadPools, StopWhetherUnusedSpinningOrAsleep) {
  for (int round = 0; round < 30; ++round) {
    ThreadPool pool(3);
    pool.set_busy(round % 2 == 0);
    ASSERT_TRUE(runs_each_task_once(pool, round % 3 == 0 ? 0 : 10));
    std::this_thread::sleep_for(round * 50us);
  }
}

}  // namespace
}  // namespace plumb::test
