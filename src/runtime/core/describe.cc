#include "runtime/core/describe.h"

#include "runtime/core/format.h"

namespace plumb {

std::string describe_type(const TensorInfo& info) {
  if (!info.shape) return format("{}[...]", info.dtype);
  std::string extents;
  for (const Dimension& dimension : *info.shape) {
    const std::string free = dimension.symbol.empty() ? "?" : dimension.symbol;
    extents += (extents.empty() ? "" : ",") + (dimension.size < 0 ? free : std::to_string(dimension.size));
  }
  return format("{}[{}]", info.dtype, extents);
}

std::string describe_tensors(std::span<const TensorInfo> infos) {
  std::string text;
  for (const TensorInfo& info : infos)
    text += format("{}'{}' {}", text.empty() ? "" : ", ", info.name, describe_type(info));
  return text;
}

}  // namespace plumb
