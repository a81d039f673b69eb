#pragma once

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

  /// `worst` as a share of `scale`.
  double error() const;
  double sqnr_db() const;
};

Gap gap_between(const Values& got, const Values& wanted);

/// Whether a cause that predicts these values reproduces the data. It must leave no element far off, and take away
/// nearly all of `former_rms`, the error without it. What remains is the device's own rounding.
bool reproduces(const Values& got, const Values& predicted, double former_rms);

/// The least-squares line y = slope * x + intercept, through the finite pairs.
struct Line {
  double slope = 0;
  double intercept = 0;
  double correlation = 0;  ///< NaN if either side is constant.
};
Line fit_line(const Values& x, const Values& y);

bool are_whole(const Values& values);

}  // namespace plumb
