#include "runtime/platform/environment.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "runtime/platform/process.h"

namespace plumb {

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr && *value != 0 ? std::optional<std::string>(value) : std::nullopt;
}

std::string cache_folder() {
#ifdef __APPLE__
  constexpr const char* in_home = "/Library/Caches/plumb";
#else
  constexpr const char* in_home = "/.cache/plumb";
#endif
  if (const auto folder = environment_variable("PLUMB_CACHE_DIR")) return *folder;
  if (const auto folder = environment_variable("XDG_CACHE_HOME")) return *folder + "/plumb";
  if (const auto folder = environment_variable("HOME")) return *folder + in_home;
  return {};
}

bool file_exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

void make_parent_folders(const std::string& path) {
  for (size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
    mkdir(path.substr(0, slash).c_str(), 0700);
  }
}

bool stderr_is_terminal() { return isatty(STDERR_FILENO) != 0; }

int process_id() { return getpid(); }

}  // namespace plumb
