#pragma once

#include <string>
#include <vector>

#include "tools/inputs/input_reader.h"

namespace plumb {

/// Qualcomm's `input_list.txt`: a line of `NAME:=FILE` items, or of bare paths, for each run.
struct InputList {
  std::vector<std::string> output_nodes;    ///< From a leading `#` line, which is no comment in this format.
  std::vector<std::string> output_tensors;  ///< From a leading `%` line.
  std::vector<std::vector<InputSource>> runs;
};

/// Whether the file is text that names other files, and not a tensor.
bool is_input_list(const std::string& path);

/// A relative path starts from the working directory, or failing that from the list's folder. Errors give the line.
InputList read_input_list(const std::string& path, const Signature& signature);

}  // namespace plumb
