#pragma once

#include <string>
#include <vector>

namespace plumb::cli {

/// The flags of Arm NN's ExecuteNetwork that `Options` has no field for. Lists are as typed, with their commas.
struct ExecuteNetworkOptions {
  std::string model_format;
  std::string input_names;
  std::string output_names;
  std::string input_shapes;
  std::string input_files;
  std::string output_files;
  std::string compared_backend;
  std::string compared_files;
  std::string time_limit_ms;
  int iterations = 1;
  bool print_layers = false;
  bool write_layers = false;
  bool quiet = false;
  bool quantize_inputs = false;
  bool dequantize_outputs = false;
  bool compare_with_source = false;
  bool fp16 = false;
  std::vector<std::string> without_effect;  ///< Flags that were given, and mean nothing to Plumb.
};

}  // namespace plumb::cli
