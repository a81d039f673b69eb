#include "runtime/platform/environment.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

namespace plumb {

const char* environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr && *value != 0 ? value : nullptr;
}

std::string cache_folder() {
  if (const char* folder = environment_variable("PLUMB_CACHE_DIR")) return folder;
  if (const char* folder = environment_variable("XDG_CACHE_HOME")) return std::string(folder) + "/plumb";
  if (const char* folder = environment_variable("HOME")) return std::string(folder) + "/.cache/plumb";
  return {};
}

bool file_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

void make_parent_folders(const std::string& path) {
  for (size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    mkdir(path.substr(0, slash).c_str(), 0700);
  }
}

bool stderr_is_terminal() { return isatty(STDERR_FILENO) != 0; }

}  // namespace plumb
