#pragma once

#include <string>
#include <string_view>

#include "runtime/graph/graph.h"

namespace plumb {

/// Follows the source name of a tensor whose channels were each divided by a factor, and so hold other numbers.
constexpr std::string_view equalized_suffix = ".equalised";

inline std::string without_equalized_suffix(const std::string& name) {
  return name.ends_with(equalized_suffix) ? name.substr(0, name.size() - equalized_suffix.size()) : name;
}

/// Moves the source names of each tensor that is only ever rounded to its quantised values. The integer operators never
/// compute the tensor itself, so its names would be lost with it.
Graph with_names_on_quantized(const Graph& qdq);

}  // namespace plumb
