#include "tools/command/compile_flags.h"

#include <algorithm>

#include "compiler/files/folder.h"
#include "compiler/pipeline/paths.h"

namespace plumb::cli {

std::string beside(const std::string& config, const std::string& path) {
  return is_absolute(path) || folder_of(config) == "." ? path : folder_of(config) + "/" + path;
}

std::string path_from_config(const std::string& config, std::string path) {
  if (!path_exists(beside(config, path)) && !path_exists(path)) std::replace(path.begin(), path.end(), '\\', '/');
  return !path_exists(beside(config, path)) && path_exists(path) ? path : beside(config, path);
}

}  // namespace plumb::cli
