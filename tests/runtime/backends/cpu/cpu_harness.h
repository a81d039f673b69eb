#pragma once

#include <vector>

#include "runtime/backends/cpu/kernels/kernels.h"
#include "runtime/graph/graph.h"
#include "support/tensors.h"

namespace plumb::test {

/// Every set of kernels that can run here, the best native one first.
std::vector<const cpu::Kernels*> runnable_kernels();

/// Runs the graph twice, the second time on an arena and outputs that hold old results, and compares both runs.
testing::AssertionResult cpu_matches(const Graph& graph, const std::vector<Tensor>& inputs,
                                     const std::vector<Tensor>& expected, const cpu::Kernels& kernels, int threads,
                                     double tolerance = 1e-4, bool in_fp16 = false);

/// The kernels of the steps that do any work.
std::vector<std::string> kernels_used(const Graph& graph, const std::vector<Tensor>& inputs);

/// How often the second and third run of the graph allocate.
int64_t warm_allocations(const Graph& graph, const std::vector<Tensor>& inputs, int threads);

}  // namespace plumb::test
