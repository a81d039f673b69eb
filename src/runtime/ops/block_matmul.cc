#include "runtime/ops/block_matmul.h"

#include "runtime/ops/compute_types.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/shape_rules.h"

namespace plumb {

Types BlockMatMul::infer(const Operands& in) const {
  Types types = MatMul().infer(in);
  expect_dtype(in, 0, DType::Float32);
  const int64_t depth = shape_of_rank(in, 1, 2)[0];
  require(depth < 0 || depth % block == 0, "the depth of {} must be a multiple of {}", in[1], block);
  return types;
}

void BlockMatMul::reference(const Inputs& in, Outputs out) const {
  std::vector<Tensor> operands(in.all().begin(), in.all().end());
  operands[0] = in[0].clone();
  for (int64_t first = 0; first < in[0].size(); first += block) {
    const std::span<float> values = operands[0].values<float>().subspan(first, block);
    float largest = least_magnitude;
    for (const float x : values) largest = max_or_nan(largest, std::abs(x));
    for (float& x : values) x = std::nearbyint(x * (127 / largest)) * (largest / 127);
  }
  MatMul().reference(Inputs(operands), out);
}

ValueId BlockMatMul::decompose(Builder& builder, const ValueIds& inputs) {
  using enum BinaryKind;
  const ValueId blocks = builder.reshape(inputs[0], {-1, block});
  const ValueId magnitude =
      builder.add(Reduce{ReduceKind::Max}, {builder.unary(UnaryKind::Abs, blocks), builder.ints({1})});
  const ValueId largest = builder.binary(Max, magnitude, builder.scalar(DType::Float32, least_magnitude));
  const ValueId top = builder.scalar(DType::Float32, 127);
  const ValueId steps = builder.unary(UnaryKind::Round, builder.binary(Mul, blocks, builder.binary(Div, top, largest)));
  const ValueId rounded = builder.binary(Mul, steps, builder.binary(Div, largest, top));
  ValueIds operands = inputs;
  operands[0] = builder.add(Reshape{true}, {rounded, builder.shape_of(inputs[0])});
  return builder.add(MatMul{}, operands);
}

}  // namespace plumb
