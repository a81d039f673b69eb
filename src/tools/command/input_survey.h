#pragma once

#include <vector>

#include "tools/command/options.h"
#include "tools/inputs/input_reader.h"

namespace plumb::cli {

/// Who says how pictures are normalised: --mean, --std and --bgr, or else the model or its option file.
enum class Preprocessing { ByFlags, Elsewhere };

/// Looks over a command's input files before any work, so that no file and no flag is ignored in silence.
class InputSurvey {
 public:
  explicit InputSurvey(const Options& options) : options_(options) {}

  /// Prints a note of what a folder holds besides samples.
  void add(const InputReader& reader, const std::vector<InputSource>& sources,
           Preprocessing preprocessing = Preprocessing::ByFlags);
  /// For `compile --input-format`, which applies --mean, --std and --bgr itself.
  void add_camera_format() { has_pictures_ = true; }
  /// Throws if --mean, --std, --bgr or --layout has nothing to apply to.
  void check_flags() const;

 private:
  void add_file(const InputReader& reader, const InputSource& file, Preprocessing preprocessing);

  const Options& options_;
  bool has_pictures_ = false;
  bool has_camera_pictures_ = false;
  bool has_raw_images_ = false;
};

/// The whole survey, for a command with one reader.
void survey_inputs(const Options& options, const InputReader& reader, const std::vector<InputSource>& sources);

}  // namespace plumb::cli
