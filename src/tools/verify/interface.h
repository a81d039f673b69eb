#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plumb/signature.h"

namespace plumb {

struct InterfaceChange {
  std::string tensor;
  std::string message;
  bool only_fixes_free_dimensions = false;
  /// Its type, shape or quantisation differs, which an option may ask for. Its name and place never change so.
  bool retypes = false;
};

/// Every way in which `model` differs from `source`: names, order, types, dimensions, symbols and quantisation.
std::vector<InterfaceChange> compare_interfaces(const Signature& model, const Signature& source);

/// For each tensor of `source`, its position in `model`: by name, or else the same position under a new name.
std::vector<std::optional<size_t>> match_tensors(const std::vector<TensorInfo>& model,
                                                 const std::vector<TensorInfo>& source);

}  // namespace plumb
