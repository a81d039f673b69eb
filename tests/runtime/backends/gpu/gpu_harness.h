#pragma once

#include "runtime/backends/gpu/gpu_backend.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/matmul.h"
#include "runtime/plan/executor.h"
#include "support/tensors.h"

namespace plumb::test {

inline std::unique_ptr<gpu::Device> open_device(const std::string& api) {
  return api == "vulkan" ? gpu::open_vulkan(0) : gpu::open_opencl(0, true);
}

/// x [?, 64] -> relu(x @ w + b).
inline Graph dense_layer(Rng& rng) {
  Graph graph;
  Builder builder(graph);
  const ValueId x = graph.add_input({DType::Float32, Shape{unknown_dim, 64}});
  const ValueId sums = builder.add(
      MatMul{}, {x, builder.constant(random_tensor(rng, {64, 64})), builder.constant(random_tensor(rng, {64}))});
  graph.add_output(builder.unary(UnaryKind::Relu, sums));
  return graph;
}

inline std::vector<Tensor> run_on(Executor& executor, const std::vector<Tensor>& inputs, size_t outputs = 1) {
  std::vector<Tensor> results(outputs);
  executor.run(inputs, results);
  return results;
}

}  // namespace plumb::test
