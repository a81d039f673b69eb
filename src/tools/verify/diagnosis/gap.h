#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace plumb {

using Values = std::vector<double>;

/// How far some values are from the wanted ones. A NaN or an infinity out of place makes the errors infinite.
struct Gap {
  double worst = 0;
  double rms = 0;
  double scale = 0;   ///< The largest wanted magnitude.
  double signal = 0;  ///< The root mean square of the wanted values.
  double cosine = 1;
  int64_t moved = 0;  ///< Elements that differ by more than float32's rounding.
  /// How many elements share the error: all if it is spread like noise, and 3 at most if one has it all.
  double spread = 0;

  /// `worst` as a share of `scale`.
  double error() const;
  double sqnr_db() const;
};

Gap gap_between(const Values& got, const Values& wanted);

/// The least-squares line y = slope * x + intercept, through the finite pairs.
struct Line {
  double slope = 0;
  double intercept = 0;
  double correlation = 0;  ///< NaN if either side is constant.
};
Line fit_line(const Values& x, const Values& y);

/// The pairs in which `got` is neither its lowest nor its highest value, which may be clipped.
std::pair<Values, Values> without_extremes(const Values& got, const Values& wanted);

bool are_whole(const Values& values);
/// The step of which all differences between the values are multiples, if they lie on at most 4096 of them.
std::optional<double> common_step(const Values& values);

}  // namespace plumb
