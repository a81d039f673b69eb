#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plumb/input_format.h"
#include "plumb/tensor.h"
#include "tools/command/yaml.h"

namespace plumb::cli {

/// What an `hb_compile` file says of one input, beyond what flags can.
struct InputRecipe {
  std::string name;  ///< Empty for the only input.
  std::optional<InputFormat> format;
  std::string calibration;
  /// The type of calibration files that have no header and are not normalised yet.
  std::optional<DType> bare_type;
  bool says_no_preprocess = false;
};

/// The flags that only `compile` has, as typed.
struct CompileFlags {
  std::string config;
  bool int8 = false;
  std::vector<std::string> calibration;
  std::string method;
  std::string percentile;
  std::vector<std::string> min_sqnr;
  std::vector<std::string> validation;
  std::vector<std::string> keep_float;
  std::string io;
  std::string encodings;
  std::vector<std::string> input_formats;
  std::string frame_size;
  bool separate_planes = false;
  std::vector<std::string> output_nodes;
  std::vector<std::string> strip_nodes;
  bool qdq = false;
  bool tune = false;
  std::string weight_format;
  std::string sample_tokens;

  /// Operators that an `hb_compile` file strips if the model has them.
  std::vector<std::string> strip_types;
  std::vector<InputRecipe> recipes;
  /// A folder to create for the output.
  std::string output_folder;
  /// What the file of options asks for that has no effect, or another than its writer may expect.
  std::vector<std::string> config_notes;
};

/// A flag of `compile` without its dashes, or "model", with the words that would follow it.
struct Setting {
  std::string flag;
  std::vector<std::string> words;
  YamlEntry entry;  ///< Where it comes from.
};

/// A path from the folder of the config file.
std::string beside(const std::string& config, const std::string& path);
/// The same, unless it exists only from the working directory.
std::string path_from_config(const std::string& config, std::string path);

}  // namespace plumb::cli
