#include "runtime/platform/cores.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "support/scratch_folder.h"

namespace plumb::test {
namespace {

class Cores : public testing::Test {
 protected:
  void write(const std::string& name, const std::string& content) {
    std::filesystem::create_directories(std::filesystem::path(root_.path(name)).parent_path());
    root_.write(name, content + "\n");
  }

  /// One line for each CPU.
  void describe_cpus(const std::string& file, const std::vector<std::string>& lines) {
    for (size_t i = 0; i < lines.size(); ++i)
      write("sys/devices/system/cpu/cpu" + std::to_string(i) + "/" + file, lines[i]);
  }

  int cores(const std::vector<int>& allowed = {0, 1, 2, 3, 4, 5, 6, 7}) const {
    return count_performance_cores(allowed, root_.path(""));
  }

  bool unequal(int threads) const { return spans_unequal_cores(threads, {0, 1, 2, 3, 4, 5, 6, 7}, root_.path("")); }

 private:
  ScratchFolder root_;
};

TEST_F(Cores, ThreadsSpanUnequalOnesWhenTheBigOnesRunOut) {
  EXPECT_FALSE(unequal(8));
  describe_cpus("cpu_capacity", {"400", "400", "400", "400", "1000", "1000", "1024", "1024"});
  EXPECT_FALSE(unequal(4));
  EXPECT_TRUE(unequal(5));
  EXPECT_TRUE(unequal(64));
}

TEST_F(Cores, WithoutAnyFilesEachAllowedCpuCounts) {
  EXPECT_EQ(cores(), 8);
  EXPECT_EQ(cores({3, 5}), 2);
  EXPECT_EQ(cores({}), 1);
}

TEST_F(Cores, SiblingThreadsAreOneCore) {
  describe_cpus("topology/thread_siblings_list", {"0,4", "1,5", "2,6", "3,7", "0,4", "1,5", "2,6", "3,7"});
  EXPECT_EQ(cores(), 4);
  EXPECT_EQ(cores({0, 4}), 1);
  EXPECT_EQ(cores({0, 5}), 2);
}

TEST_F(Cores, LittleCoresCountOnlyIfNoOthersAreAllowed) {
  describe_cpus("cpu_capacity", {"380", "380", "380", "380", "870", "870", "870", "1024"});
  EXPECT_EQ(cores(), 4);
  EXPECT_EQ(cores({0, 1, 2, 7}), 1);
  EXPECT_EQ(cores({0, 1, 2}), 3);
}

TEST_F(Cores, WithoutRatingsTheClockRateTellsEfficiencyCoresFromSlightlySlowerOnes) {
  describe_cpus("topology/thread_siblings_list", {"0-1", "0-1", "2-3", "2-3", "4", "5", "6", "7"});
  describe_cpus("cpufreq/cpuinfo_max_freq",
                {"4700000", "4700000", "4600000", "4600000", "3500000", "3500000", "3500000", "3500000"});
  EXPECT_EQ(cores(), 2);
}

TEST_F(Cores, AVersion1QuotaCountsWholeCores) {
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000");
  for (const auto& [quota, expected] : {std::pair{"-1", 8}, {"250000", 2}, {"10000", 1}, {"6400000", 8}}) {
    write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", quota);
    EXPECT_EQ(cores(), expected) << quota;
  }
}

TEST_F(Cores, TheTightestVersion2QuotaOfAnyAncestorHolds) {
  write("proc/self/cgroup", "1:name=systemd:/other\n0::/pods/mine");
  write("sys/fs/cgroup/pods/mine/cpu.max", "max 100000");
  write("sys/fs/cgroup/other/cpu.max", "100000 100000");
  EXPECT_EQ(cores(), 8);
  write("sys/fs/cgroup/pods/cpu.max", "300000 100000");
  EXPECT_EQ(cores(), 3);
  write("sys/fs/cgroup/pods/mine/cpu.max", "100000 50000");
  EXPECT_EQ(cores(), 2);
}

TEST_F(Cores, AContainerSeesItsQuotaAtTheRoot) {
  write("proc/self/cgroup", "0::/");
  write("sys/fs/cgroup/cpu.max", "400000 100000");
  EXPECT_EQ(cores(), 4);
  write("sys/fs/cgroup/cpu.max", "nonsense");
  EXPECT_EQ(cores(), 8);
}

}  // namespace
}  // namespace plumb::test
