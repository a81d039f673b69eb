#include "runtime/ops/op_testing.h"

#include <numeric>

#include "runtime/core/convert.h"
#include "runtime/ops/elementwise.h"

namespace plumb::test {

Tensor floats(Shape shape, const std::vector<double>& values, DType dtype) {
  return convert(Tensor::from(std::move(shape), values), dtype);
}

Tensor floats(const std::vector<double>& values) { return floats({std::ssize(values)}, values); }
Tensor ints(Shape shape, const Ints& values, DType dtype) {
  return convert(Tensor::from(std::move(shape), values), dtype);
}
Tensor ints(const Ints& values) { return ints({std::ssize(values)}, values); }
Tensor bools(const Ints& values) { return convert(ints(values), DType::Bool); }

Tensor counting(const Shape& shape) {
  std::vector<double> values(element_count(shape));
  std::iota(values.begin(), values.end(), 0);
  return floats(shape, values);
}

Tensor run(const Op& op, const Tensors& inputs) { return op.evaluate(inputs).front(); }

testing::AssertionResult gives(const Op& op, const Tensors& inputs, const Tensor& want, double tolerance) {
  return tensors_match(run(op, inputs), want, tolerance) << " from " << to_string(op);
}

testing::AssertionResult refuses(const Op& op, const Tensors& inputs, const std::string& fragment) {
  return fails_with([&] { op.evaluate(inputs); }, fragment);
}

Known::Known(const Tensor& tensor) : type(tensor ? std::optional(Type::of(tensor)) : std::nullopt), value(tensor) {}
Known::Known(Type bare) : type(std::move(bare)) {}

Types infer(const Op& op, const std::vector<Known>& inputs) {
  std::vector<Operands::Operand> operands(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    operands[i] = {inputs[i].type ? &*inputs[i].type : nullptr, inputs[i].value ? &inputs[i].value : nullptr};
  }
  return op.infer(Operands(operands));
}

GraphPtr summing_body() {
  Graph body;
  const Type number{DType::Int64, Shape{}};
  const ValueId iteration = body.add_input(number);
  body.add_input({DType::Bool, Shape{}});
  const ValueId before = body.add_input(number);
  const ValueId limit = body.add_input(number);
  const ValueId total = body.add_node(Binary{BinaryKind::Add}, {before, iteration}).front();
  body.add_output(body.add_node(Binary{BinaryKind::Less}, {total, limit}).front());
  body.add_output(total);
  body.add_output(total);
  return std::make_shared<Graph>(std::move(body));
}

GraphPtr single_node_graph(const Op& op, const Type& input) {
  Graph graph;
  graph.add_output(graph.add_node(op, {graph.add_input(input)}).front());
  return std::make_shared<Graph>(std::move(graph));
}

}  // namespace plumb::test
