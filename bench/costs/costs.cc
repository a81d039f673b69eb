// bench_costs [ISA]: measures the kernels on this core, and prints their table for src/runtime/backends/cpu/costs.cc.
// bench_costs ISA --marked: runs each probe between two marks for bench/fit_arm_costs.py, and prints its units.

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>

#include "probes.h"
#include "runtime/backends/cpu/isa.h"

namespace {

/// The least of many short timings, since noise only ever adds.
double seconds_for(const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  constexpr int repeats = 20;
  std::chrono::duration<double> least = std::chrono::hours(1);
  for (int attempt = 0; attempt < 200; ++attempt) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < repeats; ++i) work();
    least = std::min<std::chrono::duration<double>>(least, Clock::now() - start);
  }
  return least.count() / repeats;
}

/// Each addition waits for the one before, and takes one cycle on every core.
double seconds_per_cycle() {
  constexpr int additions = 8192;
  const auto add_up = [] {
    uint64_t sum = 1;
#pragma GCC unroll 16
    for (int i = 0; i < additions; ++i) {
      sum += sum;
      asm volatile("" : "+r"(sum));
    }
  };
  return seconds_for(add_up) / additions;
}

}  // namespace

int main(int argc, char** argv) try {
  const plumb::cpu::Kernels& kernels = plumb::cpu::select_kernels(argc > 1 ? argv[1] : "");
  const bool marked = argc > 2 && std::string_view(argv[2]) == "--marked";
  std::cout.precision(2);
  if (!marked) std::cout << "const Costs " << kernels.name << "_costs = {\n";
  for (const plumb::cpu::Probe& probe : plumb::cpu::probes_of(kernels)) {
    probe.run();
    if (marked) {
      static_cast<void>(getppid());
      probe.run();
      static_cast<void>(getppid());
      std::cout << probe.field << ' ' << probe.units << '\n';
      continue;
    }
    const double cycles = seconds_for(probe.run) / seconds_per_cycle();
    std::cout << "    ." << probe.field << " = " << cycles / static_cast<double>(probe.units) << ",\n";
  }
  if (!marked) std::cout << "};\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 2;
}
