#pragma once

// Folders that hold one run each: ONNX's `test_data_set_N` and Qualcomm's `Result_N`.

#include <string>
#include <vector>

#include "tools/inputs/input_reader.h"

namespace plumb {

/// The `test_data_set_N` and `Result_N` folders directly inside `folder`, in order of N.
std::vector<std::string> run_folders(const std::string& folder);

/// The `input_N.pb` files of one ONNX test data set, each for the input at its position. Empty for any other folder.
std::vector<InputSource> test_data_inputs(const std::string& folder, const Signature& signature);

}  // namespace plumb
