#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/cli/yaml.h"

namespace plumb::cli {

/// Judges the entries of an `hb_compile` file that were not applied, by their plain keys. Throws for an unknown key,
/// and for one that would have changed the model's numbers or interface. Returns notes on the others.
std::vector<std::string> judge_unapplied_keys(std::map<std::string, YamlEntry> entries, bool quantizes);

}  // namespace plumb::cli
