#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "plumb/error.h"
#include "plumb/int8_report.h"
#include "plumb/model.h"

namespace plumb {

/// Inputs like those that the model will meet. They are read several times, in rising order, and few are kept.
struct Samples {
  int64_t count = 0;
  std::function<NamedTensors(int64_t index)> read;
};

/// How a tensor's range follows from its values. `Auto` tries the others and keeps the most accurate.
enum class CalibrationMethod { Auto, MinMax, Percentile, Entropy, Mse };

struct Int8Options {
  Samples calibration;
  CalibrationMethod method = CalibrationMethod::Auto;
  double percentile = 99.99;
  /// The accuracy floor of every output. 0 turns it off.
  double min_sqnr_db = 20;
  /// Source nodes that stay in float.
  std::vector<std::string> keep_float;
  /// These change the interface: float32 tensors become int8, with a scale and a zero point.
  bool int8_inputs = false;
  bool int8_outputs = false;
  /// Where to write the scales as AIMET encodings, if anywhere.
  std::string encodings_path;
  std::function<void(int64_t done, int64_t total)> on_progress;
  /// Floors of single outputs, by name, in place of `min_sqnr_db`.
  std::map<std::string, double> output_min_sqnr_db;
  /// If given, the floor is measured on these, and all of `calibration` sets the ranges.
  Samples validation;
  /// The right class of each validation sample, if known.
  std::vector<int64_t> labels;
};

/// No choice of int8 layers keeps the accuracy floor. `report` describes the model with all of them in int8.
class PLUMB_API AccuracyError : public Error {
 public:
  AccuracyError(const std::string& message, Int8Report report)
      : Error(ErrorCode::InvalidArgument, message), report_(std::move(report)) {}

  const Int8Report& report() const noexcept { return report_; }

 private:
  Int8Report report_;
};

}  // namespace plumb
