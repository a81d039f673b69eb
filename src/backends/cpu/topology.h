#pragma once

#include <string>
#include <vector>

namespace plumb::cpu {

/// How many physical performance cores `allowed` (logical CPUs) holds, within the cgroup's quota, as the `sys` and
/// `proc` folders under `root` tell it. At least 1.
int count_performance_cores(const std::vector<int>& allowed, const std::string& root);

}  // namespace plumb::cpu
