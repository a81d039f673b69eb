#pragma once

#include <string>
#include <vector>

#include "tools/inputs/input_reader.h"

namespace plumb {

/// What a folder or an input list holds.
struct SampleFiles {
  /// For each run, its files.
  std::vector<std::vector<InputSource>> runs;
  /// The names of a folder's other entries, such as notes and class lists.
  std::vector<std::string> skipped;
};

/// Throws for a picture that Plumb cannot read, which would otherwise be missing from the set.
SampleFiles list_sample_files(const InputSource& source, const Signature& signature, const std::string& labels_file);

}  // namespace plumb
