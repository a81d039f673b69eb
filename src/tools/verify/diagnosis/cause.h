#pragma once

#include <optional>
#include <string>
#include <vector>

namespace plumb {

/// Something that, done to the true values, reproduces the data.
struct Cause {
  std::string kind;
  std::string message;
  std::string fix;
};

/// Absent if nothing reproduces the data, and empty if the data is right as it is.
using Explanation = std::optional<std::vector<Cause>>;

}  // namespace plumb
