#pragma once

#include <cmath>

#include "compiler/passes/optimize.h"
#include "cpu_harness.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/convolution.h"

namespace plumb::test {

using Names = std::vector<std::string>;

/// What `verify` allows a step that sums in fp16.
constexpr double fp16_tolerance = 2e-2;

/// A channels-last network under construction.
class Net {
 public:
  Net(uint64_t seed, const Shape& input) : rng_(seed), inputs_{random_tensor(rng_, input)} {
    x = graph_.add_input(Type::of(inputs_[0]));
  }

  Tensor& input() { return inputs_[0]; }
  Builder build() { return Builder(graph_); }
  Shape shape(ValueId value) const { return *graph_.type(value).shape; }
  int64_t channels(ValueId value) const { return graph_.type(value).dim(-1); }
  ValueId weights(const Shape& shape, double bound = 1) {
    return graph_.add_constant(random_tensor(rng_, shape, DType::Float32, -bound, bound));
  }

  ValueId conv(ValueId in, int64_t outputs, int64_t kernel, int64_t stride = 1, int64_t groups = 1,
               int64_t dilation = 1) {
    const int64_t pad = kernel / 2 * dilation;
    const Window window{{stride, stride}, {dilation, dilation}, {pad, pad}, {pad, pad}};
    const int64_t inputs = channels(in) / groups;
    const ValueId filter =
        weights({outputs, inputs, kernel, kernel}, std::sqrt(3.0 / static_cast<double>(inputs * kernel * kernel)));
    return build().add(Conv{window, groups, Layout::ChannelsLast}, {in, filter, weights({outputs})});
  }
  ValueId depthwise(ValueId in, int64_t kernel, int64_t stride = 1, int64_t dilation = 1) {
    return conv(in, channels(in), kernel, stride, channels(in), dilation);
  }
  ValueId unary(UnaryKind kind, ValueId in) { return build().unary(kind, in); }
  ValueId binary(BinaryKind kind, ValueId a, ValueId b) { return build().binary(kind, a, b); }

  /// Checks the network on every instruction set on several threads and in fp16, and names its steps.
  Names finish(ValueId output) {
    graph_.add_output(output);
    const std::vector<Tensor> expected = interpret(graph_, inputs_);
    const Graph packed = pack_weights(graph_);
    for (const cpu::Kernels* kernels : runnable_kernels())
      EXPECT_TRUE(cpu_matches(packed, inputs_, expected, *kernels, 1, 2e-5));
    for (const int threads : {2, 3, 8})
      EXPECT_TRUE(cpu_matches(graph_, inputs_, expected, *runnable_kernels()[0], threads, 2e-5));
    if (const cpu::Kernels& best = *runnable_kernels()[0]; best.half != nullptr) {
      EXPECT_TRUE(cpu_matches(packed, inputs_, expected, best, 1, fp16_tolerance, true));
      EXPECT_TRUE(cpu_matches(graph_, inputs_, expected, best, 3, fp16_tolerance, true));
    }
    return kernels_used(packed, inputs_);
  }

  ValueId x = no_value;

 private:
  Rng rng_;
  std::vector<Tensor> inputs_;
  Graph graph_;
};

}  // namespace plumb::test
