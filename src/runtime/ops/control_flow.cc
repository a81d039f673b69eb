#include "runtime/ops/control_flow.h"

#include <algorithm>

#include "runtime/core/convert.h"
#include "runtime/graph/interpreter.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/shape_rules.h"

namespace plumb {
namespace {

const Type& input_type(const Graph& graph, size_t i) { return graph.type(graph.inputs()[i]); }
const Type& output_type(const Graph& graph, size_t i) { return graph.type(graph.outputs()[i]); }

/// What holds for a value of either type.
Type either_type(Type a, const Type& b) {
  if (a.rank() != b.rank()) a.shape.reset();
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.dim(axis) != b.dim(axis)) (*a.shape)[axis] = unknown_dim;
  }
  return a;
}

/// A subgraph's types hold only for the inputs that it declares.
void expect_accepts(const Graph& graph, size_t input, const Type& given) {
  require(fits(input_type(graph, input), given), "input {} of the subgraph is {}, but gets {}", input,
          input_type(graph, input), given);
}

/// The node's inputs from `first` on become the subgraph's from `first_in_graph` on.
void expect_arguments(const Graph& graph, size_t first_in_graph, const Operands& in, size_t first) {
  const size_t count = first_in_graph + std::max(in.size(), first) - first;
  require(graph.inputs().size() == count, "the subgraph takes {} inputs, but gets {}", graph.inputs().size(), count);
  for (size_t i = first; i < in.size(); ++i) expect_accepts(graph, first_in_graph + i - first, in[i]);
}

/// One element at the rank that `type` has, or else at rank 0.
Shape single_shape(const Type& type) { return Shape(std::max(type.rank(), 0), 1); }

bool is_single(const Type& type, DType dtype) {
  return !type.shape ? type.dtype == dtype : fits(type, {dtype, single_shape(type)});
}

bool is_true(const Tensor& condition) {
  require(condition.size() == 1, "a condition must hold one element, but is {}", condition);
  return *condition.bytes() != std::byte{0};
}

/// Collects one output of every iteration.
class SliceStack {
 public:
  /// With no iteration, extents that the body leaves unknown are 0.
  explicit SliceStack(const Type& declared) : dtype_(declared.dtype), slice_shape_(declared.shape.value_or(Shape{})) {
    std::replace(slice_shape_.begin(), slice_shape_.end(), unknown_dim, int64_t{0});
  }

  void push(const Tensor& slice) {
    if (count_++ == 0) slice_shape_ = slice.shape();
    require(slice.shape() == slice_shape_, "a loop cannot stack {} on slices of shape {}", slice, slice_shape_);
    checked_byte_size(dtype_, shape());
    bytes_.insert(bytes_.end(), slice.bytes(), slice.bytes() + slice.byte_size());
  }

  Tensor stacked() const { return Tensor::from_bytes(dtype_, shape(), bytes_); }

 private:
  Shape shape() const {
    Shape shape = slice_shape_;
    shape.insert(shape.begin(), count_);
    return shape;
  }

  DType dtype_;
  Shape slice_shape_;
  int64_t count_ = 0;
  std::vector<std::byte> bytes_;
};

}  // namespace

void If::fields(FieldVisitor& visit) {
  visit("then_branch", then_branch);
  visit("else_branch", else_branch);
}

Types If::infer(const Operands& in) const {
  require(then_branch && else_branch, "a branch is missing");
  expect_inputs(in, 1, in.size());
  expect_dtype(in, 0, DType::Bool);
  expect_single(in, 0);
  expect_arguments(*then_branch, 0, in, 1);
  expect_arguments(*else_branch, 0, in, 1);
  const size_t count = then_branch->outputs().size();
  require(count > 0 && count == else_branch->outputs().size(), "the branches give {} and {} outputs", count,
          else_branch->outputs().size());
  Types types(count);
  for (size_t i = 0; i < count; ++i) {
    const Type& a = output_type(*then_branch, i);
    const Type& b = output_type(*else_branch, i);
    require(a.dtype == b.dtype, "output {} is {} in one branch and {} in the other", i, a, b);
    types[i] = either_type(a, b);
  }
  return types;
}

void If::reference(const Inputs& in, Outputs out) const {
  std::vector<Tensor> results =
      interpret(is_true(in[0]) ? *then_branch : *else_branch, in.all().subspan(1), {}, in.draw());
  std::move(results.begin(), results.end(), out.begin());
}

void Assert::check(const Tensor& condition) const {
  if (!is_true(condition)) fail(ErrorCode::InvalidArgument, "{}", message);
}

void Assert::fields(FieldVisitor& visit) { visit("message", message); }

Types Assert::infer(const Operands& in) const {
  expect_inputs(in, 2, 2);
  expect_type(in, 0, DType::Bool, {});
  return one_output(in[1].dtype, in[1].shape);
}

void Assert::reference(const Inputs& in, Outputs out) const {
  check(in[0]);
  out[0] = in[1];
}

std::vector<Tensor> Loop::iterate(const Inputs& in, const BodyRunner& run_body) const {
  const size_t first_slice = 1 + carried;
  std::vector<SliceStack> stacks;
  for (size_t i = first_slice; i < body->outputs().size(); ++i) stacks.emplace_back(output_type(*body, i));
  std::vector<Tensor> arguments(in.all().begin(), in.all().end());
  arguments.resize(body->inputs().size());
  arguments[1] = Tensor::scalar(true).reshaped(single_shape(input_type(*body, 1)));

  const int64_t trips = in.has(0) ? to_ints(in[0]).at(0) : INT64_MAX;
  bool running = !in.has(1) || is_true(in[1]);
  for (int64_t trip = 0; running && trip < trips; ++trip) {
    arguments[0] = Tensor::scalar(trip).reshaped(single_shape(input_type(*body, 0)));
    for (size_t i = 2; i <= first_slice; ++i) expect_accepts(*body, i, Type::of(arguments[i]));
    std::vector<Tensor> results = run_body(arguments, draw_in_loop(in.draw(), trip));
    // Without a condition of its own the loop is a counted one, whatever the body says.
    running = !in.has(1) || is_true(results[0]);
    std::move(results.begin() + 1, results.begin() + 1 + carried, arguments.begin() + 2);
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push(results[first_slice + i]);
  }

  std::vector<Tensor> outputs(arguments.begin() + 2, arguments.begin() + 2 + carried);
  for (const SliceStack& stack : stacks) outputs.push_back(stack.stacked());
  return outputs;
}

void Loop::fields(FieldVisitor& visit) {
  visit("body", body);
  visit("carried", carried);
}

Types Loop::infer(const Operands& in) const {
  require(body != nullptr, "the body is missing");
  require(in.has(0) || in.has(1), "a loop with neither a trip count nor a condition would never end");
  expect_dtype(in, 0, DType::Int64);
  expect_single(in, 0);
  expect_dtype(in, 1, DType::Bool);
  expect_single(in, 1);
  expect_arguments(*body, 2, in, 2);
  const int64_t count = std::ssize(body->outputs()) - 1;
  require(count > 0 && 0 <= carried && carried <= std::min<int64_t>(count, std::ssize(body->inputs()) - 2),
          "a body with {} inputs and {} outputs cannot carry {} values", body->inputs().size(), count + 1, carried);
  require(is_single(input_type(*body, 0), DType::Int64) && is_single(input_type(*body, 1), DType::Bool) &&
              is_single(output_type(*body, 0), DType::Bool),
          "the body must take one int64 and one bool first, and give one bool first");

  Types types(count);
  for (int64_t i = 0; i < count; ++i) {
    Type type = output_type(*body, 1 + i);
    if (i < carried) {
      const Type& initial = in[2 + i];
      require(type.dtype == initial.dtype, "carried value {} starts as {}, but becomes {}", i, initial, type);
      type = either_type(std::move(type), initial);
    } else if (type.shape) {
      type.shape->insert(type.shape->begin(), unknown_dim);
    }
    types[i] = std::move(type);
  }
  return types;
}

void Loop::reference(const Inputs& in, Outputs out) const {
  std::vector<Tensor> results =
      iterate(in, [&](std::span<const Tensor> inputs, Draw draw) { return interpret(*body, inputs, {}, draw); });
  std::move(results.begin(), results.end(), out.begin());
}

}  // namespace plumb
