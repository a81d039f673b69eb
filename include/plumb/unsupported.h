#pragma once

#include <string>

namespace plumb {

/// A source node that Plumb cannot run.
struct UnsupportedNode {
  std::string op;
  std::string node;
  std::string reason;
};

}  // namespace plumb
