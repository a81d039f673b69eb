#pragma once

#include <string>
#include <vector>

namespace plumb {

/// The physical performance cores that this process may use, within its affinity and its cgroup's quota.
int default_thread_count();
/// Whether so many threads would take cores of different speeds.
bool spans_unequal_cores(int threads);
std::string cpu_model_name();

/// How many physical performance cores `allowed` (logical CPUs) holds, within the cgroup's quota, as the `sys` and
/// `proc` folders under `root` tell it. At least 1.
int count_performance_cores(const std::vector<int>& allowed, const std::string& root);
bool spans_unequal_cores(int threads, const std::vector<int>& allowed, const std::string& root);

}  // namespace plumb
