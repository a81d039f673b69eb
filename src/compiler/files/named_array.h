#pragma once

#include <string>
#include <vector>

#include "plumb/tensor.h"

namespace plumb {

struct NamedArray {
  std::string name;
  Tensor tensor;
};

using NamedArrays = std::vector<NamedArray>;

}  // namespace plumb
