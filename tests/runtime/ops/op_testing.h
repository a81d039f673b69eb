#pragma once

#include <limits>
#include <vector>

#include "runtime/graph/graph.h"
#include "support/tensors.h"

namespace plumb::test {

using Tensors = std::vector<Tensor>;

constexpr double inf = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

Tensor floats(Shape shape, const std::vector<double>& values, DType dtype = DType::Float32);
Tensor floats(const std::vector<double>& values);
Tensor ints(Shape shape, const Ints& values, DType dtype = DType::Int64);
Tensor ints(const Ints& values);
Tensor bools(const Ints& values);
/// 0, 1, 2, ... as float32.
Tensor counting(const Shape& shape);

/// The first output.
Tensor run(const Op& op, const Tensors& inputs);
testing::AssertionResult gives(const Op& op, const Tensors& inputs, const Tensor& want, double tolerance = 1e-6);
testing::AssertionResult refuses(const Op& op, const Tensors& inputs, const std::string& fragment);

/// An input of a shape rule: a constant, a bare type, or nothing.
struct Known {
  Known() = default;
  Known(const Tensor& tensor);  // NOLINT(google-explicit-constructor)
  Known(Type bare);             // NOLINT(google-explicit-constructor)

  std::optional<Type> type;
  Tensor value;
};

Types infer(const Op& op, const std::vector<Known>& inputs);

/// (iteration, condition, total, limit) -> (total < limit, total, total), with the iteration added to the total first.
GraphPtr summing_body();
/// (x) -> op(x).
GraphPtr single_node_graph(const Op& op, const Type& input);

}  // namespace plumb::test
