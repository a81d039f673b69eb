// Measures what it costs to load and plan a model. See docs/internals/planning.md.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <optional>

#include "large_graphs.h"
#include "plumb/compiler.h"
#include "plumb/session.h"
#include "runtime/platform/atomic_file.h"

namespace plumb::bench {
namespace {

template <class Action>
double milliseconds_of(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double resident_mb() {
  double total = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE)) / 1e6;
}

double peak_mb() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

/// Plans 1,000 shapes of a model whose inputs are all [batch, length], and runs every fiftieth.
void measure_lengths(const std::string& path) {
  constexpr int shapes = 1000;
  constexpr int longest = 500;
  Session session(load_model(path), {.threads = 1});
  const auto inputs_of = [&](int64_t batch, int64_t length) {
    std::vector<Tensor> inputs;
    for (const auto& input : session.model().signature().inputs)
      inputs.push_back(Tensor::zeros(input.dtype, {batch, length}));
    return inputs;
  };
  // The largest comes first, since the arena rightly grows with the shape.
  session.run(inputs_of(shapes / longest, longest + 1));
  std::vector<double> times;
  std::printf("%8s %12s\n", "shapes", "resident MB");
  for (int i = 0; i < shapes; ++i) {
    const std::vector<Tensor> inputs = inputs_of(1 + i / longest, 1 + i * 263 % longest);
    times.push_back(milliseconds_of([&] { session.prepare(inputs); }));
    if (i % 50 == 0) session.run(inputs);
    if (i % 200 == 199 || i == 19) std::printf("%8d %12.1f\n", i + 1, resident_mb());
  }
  std::sort(times.begin(), times.end());
  std::printf("a new plan: median %.2f ms, 99th percentile %.2f ms, longest %.2f ms\n", times[shapes / 2],
              times[shapes * 99 / 100], times.back());
}

void measure_graph(const std::string& path, std::string_view kind, int nodes) {
  const double before = peak_mb();
  const std::vector<Tensor> inputs = {Tensor::zeros(DType::Float32, {2, graph_width})};
  std::optional<Session> session;
  const double load = milliseconds_of([&] { session.emplace(load_model(path), SessionOptions{.threads = 1}); });
  const double plan = milliseconds_of([&] { session->prepare(inputs); });
  session->run(inputs);
  const double run = milliseconds_of([&] { session->run(inputs); });
  std::printf("%-8s %7d %9.1f %9.1f %9.2f %9.1f\n", std::string(kind).c_str(), nodes, load, plan, run,
              peak_mb() - before);
}

/// In a process of its own, for a peak of memory that earlier work has not raised.
template <class Action>
bool in_child(const Action& action) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    action();
    std::fflush(stdout);
    _exit(0);
  }
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool measure_growth() {
  const std::string path = std::filesystem::temp_directory_path() / ("plumb-planning-" + std::to_string(getpid()));
  std::printf("%-8s %7s %9s %9s %9s %9s\n", "graph", "nodes", "load ms", "plan ms", "run ms", "peak MB");
  bool ok = true;
  for (const std::string_view kind : graph_kinds) {
    for (const int nodes : {2000, 20'000}) {
      ok = ok && in_child([&] { write_file(path, large_graph(kind, nodes)); }) &&
           in_child([&] { measure_graph(path, kind, nodes); });
    }
  }
  std::filesystem::remove(path);
  return ok;
}

}  // namespace
}  // namespace plumb::bench

int main(int argc, char** argv) try {
  const std::string_view command = argc > 1 ? argv[1] : "";
  if (command == "growth" && argc == 2) return plumb::bench::measure_growth() ? 0 : 1;
  if (command == "lengths" && argc == 3) {
    plumb::bench::measure_lengths(argv[2]);
    return 0;
  }
  std::fprintf(stderr, "usage: bench_planning growth | bench_planning lengths MODEL\n");
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
