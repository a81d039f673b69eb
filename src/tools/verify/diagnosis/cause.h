#pragma once

#include <string>

namespace plumb {

/// Something that, done to the true values, reproduces the data.
struct Cause {
  std::string kind;
  std::string message;
  std::string fix;
  std::string name;  ///< Tells the causes of one kind apart.
};

}  // namespace plumb
