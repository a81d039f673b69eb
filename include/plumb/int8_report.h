#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace plumb {

/// A convolution or matrix product of a quantised model.
struct Int8Layer {
  std::string name;
  std::string op;
  /// Why the layer is in float. Empty for an int8 layer.
  std::string float_reason;
  /// Of an int8 layer's input: one step, and the share of its calibration values that lie outside its range.
  double scale = 0;
  double clipped = 0;
  /// Of the layer's result against the float model's, with the error of all the layers before it.
  double cosine = 1;
  double sqnr_db = 0;
  int input_bits = 8;  ///< Or 16, of a layer that is not in float.

  bool operator==(const Int8Layer&) const = default;
};

struct Int8Input {
  std::string name;
  /// The share of its values in the judged samples that lie outside the range of the calibration samples.
  double clipped = 0;

  bool operator==(const Int8Input&) const = default;
};

/// An output of a quantised model against the float model's. What is the same in every sample counts as no signal.
struct Int8Output {
  std::string name;
  double cosine = 1;
  double sqnr_db = 0;
  /// Such as "[:, :, 4]". Empty if no slice has enough values to be judged.
  std::string worst_slice;
  double worst_slice_sqnr_db = 0;
  double min_sqnr_db = 0;  ///< Its floor.
  std::optional<double> largest_error;
  /// For a row of scores, the share of samples with the float model's top-1. For indices, the share that are the float
  /// model's or nearly tie with them.
  std::optional<double> agreement;
  /// Top-1 against the labels.
  std::optional<double> float_accuracy;
  std::optional<double> accuracy;

  bool operator==(const Int8Output&) const = default;
};

/// What quantisation did, measured on samples that calibration did not see.
struct Int8Report {
  std::string method;
  double min_sqnr_db = 0;
  int64_t calibration_samples = 0;
  int64_t held_out_samples = 0;
  std::vector<Int8Layer> layers;
  std::vector<Int8Output> outputs;
  std::vector<Int8Input> inputs;
  /// Of its layers over those of the float model, from their sizes.
  std::optional<double> modelled_speedup;

  bool operator==(const Int8Report&) const = default;
};

}  // namespace plumb
