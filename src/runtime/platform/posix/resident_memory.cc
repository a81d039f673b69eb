#include "runtime/platform/resident_memory.h"

#include <sys/resource.h>

#include <fstream>
#include <string>

namespace plumb {

double peak_rss_mb() {
  // getrusage also counts what the parent process held when it started this one, so it is only the second choice.
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kibibytes) return kibibytes / 1024;
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
#ifdef __APPLE__
  usage.ru_maxrss /= 1024;
#endif
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

void forget_peak_rss() { std::ofstream("/proc/self/clear_refs") << 5; }

}  // namespace plumb
