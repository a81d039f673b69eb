#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

namespace plumb::quantize {

/// An interval that holds 0.
struct Range {
  float low = 0;
  float high = 0;

  static Range everything() { return {-std::numeric_limits<float>::max(), std::numeric_limits<float>::max()}; }
};

/// The magnitudes of a stream of values, in fixed memory. The bins span a power of two and merge in pairs when it
/// doubles, so the result does not depend on the order of the values.
class Histogram {
 public:
  /// Clamps the values to `domain`, and passes over those that are not finite.
  void add(std::span<const float> values, Range domain = Range::everything());
  /// The same as if the other's values had been added here.
  void merge(Histogram other);
  void fields(auto& visit) {
    visit(counts_);
    visit(total_);
    visit(limit_);
    visit(extremes_);
  }

  Range extremes() const { return extremes_; }
  /// Keeps `percent` of the values that are not 0.
  Range percentile_range(double percent) const;
  /// Has the least squared error, from rounding and clipping together.
  Range least_error_range() const;
  /// Changes the distribution least, by Kullback-Leibler divergence.
  Range least_divergence_range() const;
  /// The share of all values that lie outside `range`, to within a bin.
  double share_outside(Range range) const;

 private:
  static constexpr int bin_count = 4096;

  void grow_to(float magnitude);
  double bin_width() const { return limit_ / bin_count; }
  int used_bins() const;
  Range range_of(int bins) const;
  double step_of(int bins) const;
  double squared_error(int bins) const;
  double divergence(int bins) const;
  Range cheapest_range(double (Histogram::*cost)(int) const) const;

  /// Zeros are left out, since they are exact at any scale.
  std::vector<int64_t> counts_;
  int64_t total_ = 0;
  double limit_ = 0;
  Range extremes_;
};

}  // namespace plumb::quantize
