#include "runtime/backends/cpu/generic/widen.h"

#include <algorithm>

#include "runtime/backends/cpu/generic/convert.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/recurrent.h"
#include "runtime/ops/reduce.h"
#include "runtime/ops/sampling.h"

namespace plumb::cpu {
namespace {

bool is_half(DType dtype) { return dtype == DType::Float16 || dtype == DType::BFloat16; }

template <class T>
bool is_among(T value, std::initializer_list<T> choices) {
  return std::find(choices.begin(), choices.end(), value) != choices.end();
}

/// Whether an operator with a float result is continuous, so that it has no need of rounded inputs.
bool is_arithmetic(const Op& op) {
  if (const auto* unary = op.as<Unary>()) {
    return !is_among(unary->kind, {UnaryKind::Sign, UnaryKind::Ceil, UnaryKind::Floor, UnaryKind::Round});
  }
  if (const auto* binary = op.as<Binary>()) return !is_among(binary->kind, {BinaryKind::Mod, BinaryKind::FMod});
  if (const auto* pool = op.as<Pool>()) return !pool->with_indices;
  return is_among(op.name(), {Conv::name, ConvTranspose::name, MatMul::name, Attention::name, Softmax::name, Norm::name,
                              Recurrent::name, Reduce::name, Cumulative::name, Resize::name, GridSample::name});
}

/// Weights are widened straight into the panels that the kernels read, so that no plain copy is kept beside them.
Packing packing_for(const Node& node, size_t input, const Shape& shape) {
  if (input != 1 || element_count(shape) == 0) return Packing::Plain;
  if (const auto* conv = node.op.as<Conv>()) return conv->groups == 1 ? Packing::FilterPanels : Packing::Plain;
  return node.op.as<MatMul>() != nullptr && shape.size() == 2 ? Packing::MatrixPanels : Packing::Plain;
}

}  // namespace

class Widener::Pass {
 public:
  Pass(Widener& widener, const Graph& from)
      : widener_(widener), from_(from), own_(from.value_count(), no_value), wide_(from.value_count(), no_value) {}

  WideGraph run(GraphPtr original) {
    for (const ValueId input : from_.inputs()) own_[input] = stand_for(input, to_.add_input(from_.type(input)));
    for (NodeId id = 0; id < from_.node_count(); ++id) copy_node(id);
    for (const ValueId output : from_.outputs()) to_.add_output(in_own_type(output));
    return {std::make_shared<Graph>(std::move(to_)), std::move(original), std::move(nodes_), std::move(values_)};
  }

 private:
  bool holds_halves(ValueId value) const { return value != no_value && is_half(from_.type(value).dtype); }

  /// Data that only moves stays as it is, so an embedding table is never widened whole.
  bool runs_wide(const Node& node) const {
    const auto is_only_wide = [&](ValueId input) {
      return input != no_value && wide_[input] != no_value && own_[input] == no_value;
    };
    if (!holds_halves(node.outputs[0])) return false;
    return is_arithmetic(node.op) ||
           (node.op.moves_only() && std::any_of(node.inputs.begin(), node.inputs.end(), is_only_wide));
  }

  void copy_node(NodeId id) {
    const Node& node = from_.node(id);
    const bool wide = runs_wide(node);
    ValueIds inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool widens = wide && holds_halves(node.inputs[i]) && !node.op.is_shape_operand(i);
      inputs.push_back(widens ? in_float32(node, i) : in_own_type(node.inputs[i]));
    }
    Types types;
    for (const ValueId output : node.outputs) {
      types.push_back({wide ? DType::Float32 : from_.type(output).dtype, from_.type(output).shape});
    }
    const ValueIds outputs = to_.add_typed_node(node.op, std::move(inputs), std::move(types), node.origin);
    nodes_.push_back(id);
    for (size_t i = 0; i < outputs.size(); ++i) {
      (wide ? wide_ : own_)[node.outputs[i]] = stand_for(node.outputs[i], outputs[i]);
    }
  }

  ValueId in_own_type(ValueId value) {
    if (value == no_value) return no_value;
    if (own_[value] == no_value) {
      const ConstantPtr& constant = from_.value(value).constant;
      own_[value] =
          stand_for(value, constant ? to_.add_constant(constant) : cast(wide_[value], from_.type(value).dtype));
    }
    return own_[value];
  }

  ValueId in_float32(const Node& node, size_t input) {
    const ValueId value = node.inputs[input];
    if (const Constant* constant = from_.constant(value)) {
      const Packing packing = packing_for(node, input, *constant->type().shape);
      return stand_for(value, to_.add_constant(widener_.wide_constant(*constant, packing)));
    }
    if (wide_[value] == no_value) wide_[value] = stand_for(value, cast(own_[value], DType::Float32));
    return wide_[value];
  }

  ValueId cast(ValueId value, DType dtype) {
    nodes_.push_back(no_node);
    return to_.add_node(Cast{dtype}, {value}).front();
  }

  ValueId stand_for(ValueId original, ValueId value) {
    values_.resize(to_.value_count(), no_value);
    values_[value] = original;
    return value;
  }

  Widener& widener_;
  const Graph& from_;
  Graph to_;
  ValueIds own_;  ///< With `wide_`, the two forms of each original value, where they exist.
  ValueIds wide_;
  std::vector<NodeId> nodes_;
  ValueIds values_;
};

ConstantPtr Widener::wide_constant(const Constant& constant, Packing packing) {
  std::weak_ptr<const Constant>& known = constants_[{&constant, packing}];
  if (ConstantPtr alive = known.lock()) return alive;
  const Shape& shape = *constant.type().shape;
  const Tensor& storage = constant.derived("float32 " + std::to_string(static_cast<int>(packing)), [&] {
    const Tensor halves = constant.tensor();
    Tensor floats = Tensor::uninitialized(DType::Float32, shape);
    convert_run(kernels_, halves.dtype(), halves.bytes(), DType::Float32, floats.bytes(), halves.size());
    return pack(packing, floats);
  });
  auto wide = std::make_shared<const Constant>(shape, packing, storage);
  known = wide;
  return wide;
}

std::optional<WideGraph> Widener::widen(const GraphPtr& graph) {
  const auto gives_halves = [&](const Node& node) { return is_half(graph->type(node.outputs[0]).dtype); };
  if (std::none_of(graph->nodes().begin(), graph->nodes().end(), gives_halves)) return std::nullopt;
  std::erase_if(constants_, [](const auto& entry) { return entry.second.expired(); });
  return Pass(*this, *graph).run(graph);
}

}  // namespace plumb::cpu
