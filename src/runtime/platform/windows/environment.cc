#include "runtime/platform/environment.h"

#include <cstdlib>

#include "runtime/platform/process.h"
#include "runtime/platform/resident_memory.h"
#include "runtime/platform/system_file.h"
#include "runtime/platform/windows/win32.h"

// After windows.h.
#include <psapi.h>

namespace plumb {

std::optional<std::string> environment_variable(const char* name) {
  const wchar_t* value = _wgetenv(to_utf16(name).c_str());
  return value != nullptr && *value != 0 ? std::optional(to_utf8(value)) : std::nullopt;
}

std::string cache_folder() {
  if (const auto folder = environment_variable("PLUMB_CACHE_DIR")) return *folder;
  if (const auto folder = environment_variable("LOCALAPPDATA")) return *folder + "\\plumb";
  return {};
}

bool file_exists(const std::string& path) { return status_of(path).has_value(); }

void make_parent_folders(const std::string& path) {
  for (size_t end = path.find_first_of("/\\", 1); end != std::string::npos; end = path.find_first_of("/\\", end + 1))
    CreateDirectoryW(long_path(path.substr(0, end)).c_str(), nullptr);
}

bool stderr_is_terminal() {
  DWORD mode = 0;
  return GetConsoleMode(GetStdHandle(STD_ERROR_HANDLE), &mode) != 0 && (mode & ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

int process_id() { return static_cast<int>(GetCurrentProcessId()); }

double peak_rss_mb() {
  PROCESS_MEMORY_COUNTERS counters{};
  GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters);
  return static_cast<double>(counters.PeakWorkingSetSize) / (1 << 20);
}

void forget_peak_rss() {}

}  // namespace plumb
