#pragma once

#include <string>
#include <vector>

#include "tools/cli/compile_flags.h"
#include "tools/cli/yaml.h"

namespace plumb::cli {

/// A flag of `compile` without its dashes, or "model", with the words that would follow it.
struct Setting {
  std::string flag;
  std::vector<std::string> words;
  YamlEntry entry;  ///< Where it comes from.
};

/// Reads `flags.config`, in Plumb's own names or as an `hb_compile` file, and adds to `flags` what no flag expresses.
/// The caller adds the file's name to errors.
std::vector<Setting> read_config(CompileFlags& flags);

std::vector<Setting> translate_horizon_config(const std::vector<YamlEntry>& sections, CompileFlags& flags);

/// A relative path starts from the folder of the file of options, unless it exists only from the working directory.
std::string path_from_config(const std::string& config, std::string path);

}  // namespace plumb::cli
