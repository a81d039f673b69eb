#include "runtime/backends/cpu/parts.h"

#include <algorithm>

#include "runtime/core/build_parts.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/elementwise.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/reduce.h"

namespace plumb {
namespace {

template <class Enum>
bool is_one_of(Enum value, std::initializer_list<Enum> choices) {
  return std::ranges::find(choices, value) != choices.end();
}

bool has_float32_kernel(const Op& op) {
  if (const auto* unary = op.as<Unary>()) {
    using enum UnaryKind;
    return is_one_of(unary->kind, {Relu, Clip, LeakyRelu, Elu, HardSigmoid, HardSwish, Sigmoid, Silu, Tanh, Gelu,
                                   GeluTanh, Softplus, Erf, Exp, Abs, Neg, Sqrt, Reciprocal});
  }
  if (const auto* binary = op.as<Binary>()) {
    using enum BinaryKind;
    return is_one_of(binary->kind, {Add, Sub, Mul, Div, Min, Max, PRelu});
  }
  if (const auto* reduce = op.as<Reduce>()) {
    using enum ReduceKind;
    return is_one_of(reduce->kind, {Sum, Mean, Max, Min});
  }
  const auto* pool = op.as<Pool>();
  return pool == nullptr || (!pool->with_indices && is_one_of(pool->kind, {PoolKind::Max, PoolKind::Average}));
}

bool may_take_winograd(const Graph& graph, const Node& node) {
  const auto* conv = node.op.as<Conv>();
  if (conv == nullptr || conv->groups != 1 || conv->window.strides.back() != 1) return false;
  return graph.type(node.inputs[1]).dim(-1) != 1;
}

/// A Conv whose outputs each read one channel, and may not fill a vector.
bool may_be_narrow_depthwise(const Graph& graph, const Node& node) {
  if (node.op.as<Conv>() == nullptr) return false;
  const Type& filter = graph.type(node.inputs[1]);
  return filter.dim(0) < 16 && filter.dim(1) == 1;
}

class PartFinder final : public FieldVisitor {
 public:
  void search(const Graph& searched) {
    for (const Node& node : searched.nodes()) {
      parts.emplace(node.op.name());
      if (may_take_winograd(searched, node)) parts.emplace("winograd");
      if (may_be_narrow_depthwise(searched, node)) parts.emplace("narrow_depthwise");
      if (!has_float32_kernel(node.op)) parts.emplace("any_arithmetic");
      if (node.op.name().starts_with("Quantize") || node.op.name() == "Dequantize") parts.emplace("integers");
      const auto has_format = [&](ValueId input) {
        return searched.constant(input) != nullptr && searched.constant(input)->format() != nullptr;
      };
      if (node.op.name().starts_with("Cache") || std::ranges::any_of(node.inputs, has_format))
        parts.emplace("weight_formats");
      if (node.op.name() == "CachedAttention") parts.emplace("Softmax");
      for (const ValueId output : node.outputs) {
        const DType dtype = searched.type(output).dtype;
        if (dtype == DType::Int8 || dtype == DType::UInt8) parts.emplace("integers");
        if (dtype != DType::Float32) parts.emplace("any_arithmetic");
      }
      node.op.visit(*this);
    }
  }

  std::set<std::string> parts;

 private:
  void graph(std::string_view /*name*/, GraphPtr& value) override { search(*value); }
};

}  // namespace

std::set<std::string> parts_needed(const Graph& graph) {
  PartFinder finder;
  finder.search(graph);
  return std::move(finder.parts);
}

void require_parts(const Graph& graph) {
  std::vector<std::string> missing;
  for (const std::string& part : parts_needed(graph)) {
    if (!has_part(part)) missing.push_back(part);
  }
  if (missing.empty()) return;
  fail(ErrorCode::Unsupported, "this build of Plumb leaves out {}; add the model to PLUMB_ONLY_FOR and build again",
       quoted_list(missing));
}

}  // namespace plumb
