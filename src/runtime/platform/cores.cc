#include "runtime/platform/cores.h"

#if defined(__linux__)
#include <sched.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#elif defined(_WIN32)
#include <windows.h>
#endif

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <set>
#include <thread>

namespace plumb {
namespace {

std::string first_line(const std::string& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

/// 0 for a missing file or a word such as "max".
double number_in(const std::string& text) { return static_cast<double>(std::strtoll(text.c_str(), nullptr, 10)); }

/// A partly paid core is not counted: spinning on it would use up the quota.
int cores_for(double quota, double period) {
  return quota > 0 && period > 0 ? static_cast<int>(std::clamp(quota / period, 1.0, 1e6)) : INT_MAX;
}

int cores_in_quota(const std::string& root) {
  const std::string groups = root + "/sys/fs/cgroup";
  int cores = cores_for(number_in(first_line(groups + "/cpu/cpu.cfs_quota_us")),
                        number_in(first_line(groups + "/cpu/cpu.cfs_period_us")));
  std::string group;
  std::ifstream membership(root + "/proc/self/cgroup");
  for (std::string line; std::getline(membership, line);) {
    if (line.starts_with("0::/")) group = line.substr(3);
  }
  // In version 2, every ancestor's limit applies.
  while (true) {
    const std::string limit = first_line(groups + group + "/cpu.max");
    cores = std::min(cores, cores_for(number_in(limit), number_in(limit.substr(limit.find(' ') + 1))));
    if (group.empty()) return cores;
    group.resize(group.rfind('/'));
  }
}

std::string folder_of(int cpu, const std::string& root) {
  return root + "/sys/devices/system/cpu/cpu" + std::to_string(cpu);
}

bool are_rated(const std::vector<int>& cpus, const std::string& root) {
  return !cpus.empty() && !first_line(folder_of(cpus.front(), root) + "/cpu_capacity").empty();
}

/// As the kernel rates them, or else their clock rates.
std::vector<double> speeds_of(const std::vector<int>& cpus, const std::string& root) {
  const char* file = are_rated(cpus, root) ? "/cpu_capacity" : "/cpufreq/cpuinfo_max_freq";
  std::vector<double> speeds(cpus.size());
  for (size_t i = 0; i < cpus.size(); ++i) speeds[i] = number_in(first_line(folder_of(cpus[i], root) + file));
  return speeds;
}

/// None if the system does not say.
std::vector<int> allowed_cpus() {
  std::vector<int> allowed;
#ifdef __linux__
  cpu_set_t affinity;
  if (sched_getaffinity(0, sizeof affinity, &affinity) != 0) return allowed;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &affinity)) allowed.push_back(cpu);
  }
#endif
  return allowed;
}

/// Of the whole machine, on a system without Linux's files.
int reported_performance_cores() {
  int cores = 0;
#if defined(__APPLE__)
  size_t size = sizeof cores;
  sysctlbyname("hw.perflevel0.physicalcpu", &cores, &size, nullptr, 0);
#elif defined(_WIN32)
  DWORD size = 0;
  GetLogicalProcessorInformationEx(RelationProcessorCore, nullptr, &size);
  std::vector<char> records(size);
  const auto at = [&](DWORD offset) {
    return reinterpret_cast<SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX*>(records.data() + offset);
  };
  if (GetLogicalProcessorInformationEx(RelationProcessorCore, at(0), &size) == 0) size = 0;
  // The byte after the flags is the core's class, which is highest for the fastest.
  std::multiset<BYTE> classes;
  for (DWORD offset = 0; offset < size; offset += at(offset)->Size) classes.insert((&at(offset)->Processor.Flags)[1]);
  if (!classes.empty()) cores = static_cast<int>(classes.count(*classes.rbegin()));
#endif
  return cores > 0 ? cores : std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

}  // namespace

int count_performance_cores(const std::vector<int>& allowed, const std::string& root) {
  // Where the kernel rates the cores, middle ones pay their way; by clock rate alone, only the fastest kind does.
  const double least_share = are_rated(allowed, root) ? 0.6 : 0.85;
  const std::vector<double> speeds = speeds_of(allowed, root);
  std::set<std::string> cores;
  for (size_t i = 0; i < allowed.size(); ++i) {
    if (speeds[i] < least_share * *std::max_element(speeds.begin(), speeds.end())) continue;
    const std::string siblings = first_line(folder_of(allowed[i], root) + "/topology/thread_siblings_list");
    cores.insert(siblings.empty() ? std::to_string(allowed[i]) : siblings);
  }
  return std::clamp(static_cast<int>(cores.size()), 1, cores_in_quota(root));
}

int default_thread_count() {
  const std::vector<int> allowed = allowed_cpus();
  return allowed.empty() ? reported_performance_cores() : count_performance_cores(allowed, "");
}

bool spans_unequal_cores(int threads, const std::vector<int>& allowed, const std::string& root) {
  // Cores of one kind differ by less, in their best clock rates.
  constexpr double least_equal_share = 0.85;
  if (threads < 2 || allowed.empty()) return false;
  std::vector<double> speeds = speeds_of(allowed, root);
  std::ranges::sort(speeds, std::greater());
  return speeds[std::min<size_t>(threads, speeds.size()) - 1] < least_equal_share * speeds.front();
}

bool spans_unequal_cores(int threads) { return spans_unequal_cores(threads, allowed_cpus(), ""); }

std::string cpu_model_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const size_t colon = line.find(": ");
    const bool names_it = line.starts_with("model name") || line.starts_with("Model") || line.starts_with("Hardware");
    if (names_it && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

}  // namespace plumb
