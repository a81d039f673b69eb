#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace plumb {

/// A node that the preferred backend refused.
struct Fallback {
  std::string node;
  std::string op;
  std::string backend;  ///< Where it ran instead.
  std::string reason;
};

/// Where the nodes of a run were executed. Folded shape arithmetic is not counted.
struct Placement {
  std::map<std::string, int64_t> nodes_by_backend;
  std::vector<Fallback> fallbacks;
};

}  // namespace plumb
