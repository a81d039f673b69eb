#pragma once

// How well some causes account for a tensor's data, and which of two accounts to believe.

#include <cmath>

#include "plumb/tensor.h"
#include "tools/verify/diagnosis/cause.h"
#include "tools/verify/diagnosis/gap.h"

namespace plumb {

/// The most error that an honest device of some precision leaves in one tensor.
struct Noise {
  double rms = 0;
  double worst = 0;
  double simulated_rms = 0;  ///< Without the margin that `rms` has.
  double moved_share = 0;    ///< Of the elements, in the simulation that moved fewest.

  bool covers(const Gap& gap, size_t count) const;
};

struct Noises {
  Noise fp16;
  Noise int8;
  double least_int8_rms = 0;  ///< Of the best device that was simulated.
  Values overflowing;         ///< The values in fp16, if that makes some of them infinite or NaN.
};

/// What remains of a difference once its causes are undone, from best to worst.
enum class Rest {
  Nothing,
  Fp16Noise,
  Int8Noise,
  Rough,  ///< More than noise, but a small part of the data.
  Unexplained,
};

/// True values, and how closely correct data follows them.
struct Expectation {
  Values values;
  Shape shape;
  DType dtype = DType::Float32;
  double slack = 0;  ///< Allowed on top of the type's tolerance, as for text with few decimals.
  Noises noises;

  static Expectation of(const Tensor& tensor, double slack = 0, Noises noises = {});
  bool is_met_by(const Values& got) const;
};

struct Fit {
  std::vector<Cause> causes;
  /// One for each cause, and a quarter for each figure that was fitted.
  double complexity = 0;
  Rest rest = Rest::Unexplained;
  /// The error that is left, as a share of the data's own variation, so that accounts of one file compare.
  double misfit = HUGE_VAL;
  Gap gap;  ///< Of `restored`.
  /// The data in the tensor's own order and units. Empty if it has no such form.
  Values read;
  /// The same with any damage to the values undone, such as clipping or a factor.
  Values restored;
  bool is_marginal = false;  ///< It counts as noise, but has more than any simulated device had.
  bool is_blunt = false;     ///< The data has so few different values that many accounts give it exactly.

  /// With no cause.
  static Fit plain(const Values& got, const Expectation& wanted);
  /// Adds a cause that came before the others.
  Fit& after(Cause cause, int fitted_figures = 0);

  bool is_noise() const { return rest <= Rest::Int8Noise; }
  /// Whether it accounts for the data at all.
  bool holds() const { return is_noise() || (rest == Rest::Rough && !causes.empty()); }
};

/// The root mean square about the mean, or about 0 for a handful of values.
double variation_of(const Values& values);
/// The decibels by which a misfit is smaller than a former one.
double gain_db(double misfit, double former);
/// How well the simpler of two accounts does already.
enum class Standing { Noise, MarginalNoise, Wrong };
Standing standing_of(const Fit& fit);
/// The decibels that one more cause must recover from an error that `spread` values share, to leave `rest`.
double needed_gain_db(Standing former, Rest rest, double spread);

/// Replaces `best` if `other` is to be believed instead. A tie goes to the simpler, and then to the earlier.
void keep_better(Fit& best, Fit other);
bool is_better(const Fit& fit, const Fit& rival);

}  // namespace plumb
