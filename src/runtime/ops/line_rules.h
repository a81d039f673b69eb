#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "runtime/ops/order_keys.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/selection.h"

// What the operators that work along an axis make of one line in a compute type, for the reference kernels and for
// backends that run on the host. Nothing here allocates.
namespace plumb {

/// The type whose compute type a reduction computes in.
inline DType reduction_type(ReduceKind kind, DType dtype) {
  return kind == ReduceKind::L2 || kind == ReduceKind::LogSumExp ? DType::Float64 : dtype;
}

inline double log_sum_exp(std::span<const double> line) {
  const double largest = std::accumulate(line.begin(), line.end(), -HUGE_VAL, max_or_nan<double>);
  if (!std::isfinite(largest)) return largest;
  double sum = 0;
  for (const double value : line) sum += std::exp(value - largest);
  return largest + std::log(sum);
}

template <class T>
T reduce_line(ReduceKind kind, DType dtype, std::span<const T> line) {
  const auto fold = [&](T start, auto step) { return std::accumulate(line.begin(), line.end(), start, step); };
  const auto add = [](T sum, T value) { return wrapping_add(sum, value); };
  const auto add_square = [](T sum, T value) { return wrapping_add(sum, wrapping_mul(value, value)); };
  switch (kind) {
    case ReduceKind::Sum: return fold(0, add);
    case ReduceKind::Mean: return fold(0, add) / static_cast<T>(std::max<size_t>(line.size(), 1));
    case ReduceKind::Max: return fold(lowest_value<T>(dtype), [](T a, T b) { return max_or_nan(a, b); });
    case ReduceKind::Min: return fold(highest_value<T>(dtype), [](T a, T b) { return min_or_nan(a, b); });
    case ReduceKind::Prod: return fold(1, [](T a, T b) { return wrapping_mul(a, b); });
    case ReduceKind::L1: return fold(0, [](T sum, T value) { return wrapping_add(sum, wrapping_abs(value)); });
    default: break;
  }
  if constexpr (std::is_floating_point_v<T>) {
    if (kind == ReduceKind::L2) return std::sqrt(fold(0, add_square));
    if (kind == ReduceKind::LogSumExp) return log_sum_exp(line);
  }
  return fold(0, add_square);
}

/// As in NumPy, NaN is the extreme in either direction.
template <class T>
int64_t position_of_extreme(const ArgReduce& op, const T* line, int64_t length) {
  const uint64_t flip = op.largest ? 0 : UINT64_MAX;
  int64_t best = 0;
  uint64_t best_merit = 0;
  for (int64_t i = 0; i < length; ++i) {
    const uint64_t merit = is_nan(line[i]) ? nan_order_key : order_key(line[i]) ^ flip;
    const bool wins = op.last_of_ties ? merit >= best_merit : merit > best_merit;
    best = wins ? i : best;
    best_merit = std::max(merit, best_merit);
  }
  return best;
}

/// For double and uint64_t. It may work in place.
template <class T>
void accumulate_line(const Cumulative& op, const T* line, T* out, int64_t length) {
  T total = op.product ? 1 : 0;
  for (int64_t i = 0; i < length; ++i) {
    const int64_t at = op.reverse ? length - 1 - i : i;
    const T next = op.product ? total * line[at] : total + line[at];
    out[at] = op.exclusive ? total : next;
    total = next;
  }
}

/// An element's key and position. The best sorts first.
using RankedElement = std::pair<uint64_t, int64_t>;

/// Fills `ranking`, which is as long as the line, so that it starts with the `k` best elements in order.
template <class T>
void rank_line(const TopK& op, const T* line, int64_t k, std::span<RankedElement> ranking) {
  const uint64_t flip = op.largest ? UINT64_MAX : 0;
  for (int64_t i = 0; i < std::ssize(ranking); ++i) ranking[i] = {order_key(line[i]) ^ flip, i};
  std::partial_sort(ranking.begin(), ranking.begin() + k, ranking.end());
}

}  // namespace plumb
