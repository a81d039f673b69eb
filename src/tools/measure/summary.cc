#include "tools/measure/summary.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/core/convert.h"

namespace plumb {

TensorSummary summarize(const Tensor& tensor, int64_t top_count) {
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  const std::vector<double> values = to_doubles(tensor);
  TensorSummary summary = {nan, nan};
  const auto is_larger = [&](int64_t a, int64_t b) { return values[a] > values[b]; };
  double sum = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (std::isnan(values[i])) {
      ++summary.nans;
      continue;
    }
    summary.top.insert(std::upper_bound(summary.top.begin(), summary.top.end(), i, is_larger), i);
    if (std::ssize(summary.top) > top_count) summary.top.pop_back();
    if (std::isinf(values[i])) {
      ++summary.infinities;
      continue;
    }
    summary.lowest = std::fmin(summary.lowest, values[i]);
    summary.highest = std::fmax(summary.highest, values[i]);
    sum += values[i];
  }
  const int64_t finite = tensor.size() - summary.nans - summary.infinities;
  summary.mean = finite > 0 ? sum / static_cast<double>(finite) : nan;
  return summary;
}

std::vector<int64_t> unravel(int64_t position, const Shape& shape) {
  std::vector<int64_t> index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

}  // namespace plumb
