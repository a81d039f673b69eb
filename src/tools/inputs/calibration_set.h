#pragma once

#include <optional>
#include <vector>

#include "plumb/input_format.h"
#include "plumb/int8.h"
#include "tools/inputs/input_reader.h"

namespace plumb {

/// Calibration data for one input, or for all of them.
struct CalibrationSource {
  InputSource source;
  ImageOptions image;
  /// For Horizon's older folders, whose files have no header and any extension: the type of their elements, and the
  /// normalisation that they still lack.
  std::optional<DType> bare_type;
  InputFormat bare_format;
  std::string labels_file;  ///< Is no sample, if it lies among them.
  /// Pictures for these inputs become the frames that the camera would give.
  InputFormats cameras;
};

/// Streams `.npz` and `.npy` files whose first axis counts samples, folders, input lists and single samples. Beside
/// sources with many samples, one with a single sample serves them all.
Samples open_calibration(const Signature& signature, const std::vector<CalibrationSource>& sources,
                         std::string_view role = "calibration");

}  // namespace plumb
