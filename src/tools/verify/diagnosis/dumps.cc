#include "tools/verify/diagnosis/dumps.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"

namespace plumb {
namespace {

// One channel in a block of 64, or a buffer of a whole page, is the most padding that a runtime adds.
constexpr int64_t most_padding = 64;
constexpr size_t page_bytes = 4096;

}  // namespace

std::vector<Values> Dump::readings(int64_t size, DType dtype) const {
  if (!is_raw) return {to_doubles(tensor)};
  using enum DType;
  std::vector<DType> types = {Float32, Int8, UInt8, Float16, Int16, UInt16, Int32, Int64, Float64};
  std::erase(types, dtype);
  types.insert(types.begin(), dtype == Bool ? UInt8 : dtype);
  const auto count_of = [&](DType type) { return tensor.size() / static_cast<int64_t>(size_of(type)); };
  std::erase_if(types, [&](DType type) {
    const bool sized =
        count_of(type) >= size && (count_of(type) <= most_padding * size || tensor.byte_size() <= page_bytes);
    return tensor.byte_size() % size_of(type) != 0 || !sized;
  });
  std::stable_partition(types.begin(), types.end(), [&](DType type) { return count_of(type) == size; });
  if (types.empty()) types = {tensor.byte_size() % size_of(dtype) == 0 && dtype != Bool ? dtype : UInt8};
  std::vector<Values> all;
  all.reserve(types.size());
  for (const DType type : types)
    all.push_back(to_doubles(Tensor::from_bytes(type, {count_of(type)}, {tensor.bytes(), tensor.byte_size()})));
  // Integers read as floats are often NaN, which the file does not hold.
  if (tensor.byte_size() != static_cast<size_t>(size) * size_of(dtype)) {
    std::stable_partition(all.begin(), all.end(), [](const Values& values) {
      return std::ranges::all_of(values, [](double x) { return std::isfinite(x); });
    });
  }
  return all;
}

}  // namespace plumb
