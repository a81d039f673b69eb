#include "runtime/ops/builder.h"

#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"

namespace plumb {
namespace {

Tensor int_vector(const Ints& values) { return Tensor::from<int64_t>({std::ssize(values)}, values); }

}  // namespace

std::optional<std::vector<Tensor>> try_fold(const Graph& graph, const Op& op, const ValueIds& inputs,
                                            const Types& types, int64_t spare_elements) {
  if (const auto* shape_of = op.as<ShapeOf>(); shape_of != nullptr && graph.type(inputs[0]).shape) {
    const Ints extents = shape_of->select(*graph.type(inputs[0]).shape);
    if (is_static(extents)) return std::vector{int_vector(extents)};
  }
  // Nothing bounds the time that these take.
  if (op.as<Loop>() != nullptr || op.as<If>() != nullptr) return std::nullopt;
  if (op.as<Random>() != nullptr) return std::nullopt;
  // It may fail only if its branch is taken.
  if (op.as<Assert>() != nullptr) return std::nullopt;

  int64_t budget = spare_elements;
  for (const ValueId input : inputs) {
    if (input == no_value) continue;
    if (graph.constant(input) == nullptr) return std::nullopt;
    budget += element_count(*graph.type(input).shape);
  }
  for (const Type& type : types) {
    // A size that depends on the data is at most proportional to the inputs.
    if (type.is_static() && element_count(*type.shape) > budget) return std::nullopt;
  }
  std::vector<Tensor> tensors(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] != no_value) tensors[i] = graph.constant(inputs[i])->tensor();
  }
  return op.evaluate(tensors);
}

ConstantPtr try_transpose_weights(const Graph& graph, const Op& op, const ValueIds& inputs) {
  const Constant* weights = op.as<Transpose>() != nullptr ? graph.constant(inputs[0]) : nullptr;
  if (weights == nullptr || weights->format() == nullptr || op.as<Transpose>()->resolve(2)[0] == 0) return nullptr;
  return transposed_weights(*weights);
}

std::optional<Ints> constant_ints(const Graph& graph, ValueId value) {
  const Constant* constant = graph.constant(value);
  if (constant == nullptr || !is_integer(constant->type().dtype)) return std::nullopt;
  return to_ints(constant->tensor());
}

std::optional<double> constant_scalar(const Graph& graph, ValueId value) {
  const Constant* constant = graph.constant(value);
  if (constant == nullptr || element_count(*constant->type().shape) != 1) return std::nullopt;
  return to_doubles(constant->tensor()).front();
}

ValueIds Builder::add_node(const Op& op, ValueIds inputs) {
  constexpr int64_t spare_elements = 1 << 14;
  try {
    Types types = graph_.infer(op, inputs);
    if (ConstantPtr weights = try_transpose_weights(graph_, op, inputs))
      return {graph_.add_constant(std::move(weights))};
    std::optional<std::vector<Tensor>> folded = try_fold(graph_, op, inputs, types, spare_elements);
    if (!folded) return graph_.add_typed_node(op, std::move(inputs), std::move(types), origin_);
    ValueIds constants;
    for (Tensor& tensor : *folded) constants.push_back(constant(std::move(tensor)));
    return constants;
  } catch (const Error& error) {
    rethrow_in(describe_node(op, origin_), error);
  }
}

ValueId Builder::ints(const Ints& values) { return constant(int_vector(values)); }

ValueId Builder::scalar(DType dtype, double value) { return constant(convert(Tensor::scalar(value), dtype)); }

ValueId Builder::unary(UnaryKind kind, ValueId x, double alpha, double beta) {
  return add(Unary{kind, alpha, beta}, {x});
}

ValueId Builder::binary(BinaryKind kind, ValueId a, ValueId b) { return add(Binary{kind}, {a, b}); }

ValueId Builder::cast(ValueId x, DType to) { return graph_.type(x).dtype == to ? x : add(Cast{to}, {x}); }

ValueId Builder::transpose(ValueId x, const Ints& permutation) {
  const int rank = graph_.type(x).rank();
  return rank >= 0 && permutation == identity_permutation(rank) ? x : add(Transpose{permutation}, {x});
}

ValueId Builder::reshape(ValueId x, const Ints& shape) { return add(Reshape{}, {x, ints(shape)}); }

ValueId Builder::squeeze(ValueId x, const Ints& axes) { return add(Squeeze{}, {x, ints(axes)}); }

ValueId Builder::unsqueeze(ValueId x, const Ints& axes) { return add(Unsqueeze{}, {x, ints(axes)}); }

ValueId Builder::slice(ValueId x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  return add(Slice{}, {x, ints({start}), ints({end}), ints({axis}), ints({step})});
}

ValueId Builder::concat(ValueIds parts, int64_t axis) { return add(Concat{axis}, std::move(parts)); }

ValueId Builder::shape_of(ValueId x, int64_t start, int64_t end) { return add(ShapeOf{start, end}, {x}); }

}  // namespace plumb
