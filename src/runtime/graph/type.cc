#include "runtime/graph/type.h"

namespace plumb {

std::string to_string(const Type& type) {
  std::string extents = type.shape ? "" : "...";
  for (int axis = 0; axis < type.rank(); ++axis) {
    extents += axis > 0 ? "," : "";
    extents += type.dim(axis) < 0 ? "?" : std::to_string(type.dim(axis));
  }
  return std::string(name_of(type.dtype)) + "[" + extents + "]";
}

}  // namespace plumb
