#include <algorithm>

#include "compiler/passes/rules/match.h"
#include "compiler/passes/rules/rules.h"
#include "runtime/ops/block_matmul.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/normalize.h"
#include "runtime/ops/reshape.h"

namespace plumb::passes {
namespace {

/// An element of a short integer vector: a number, an extent of some tensor, or neither.
struct Element {
  std::optional<int64_t> number;
  ValueId tensor = no_value;
  int axis = 0;
};
using Elements = std::vector<Element>;

/// Follows the elements of a vector back to the constants and shapes that they come from.
class ElementTracer {
 public:
  explicit ElementTracer(const Rewriter& graph) : graph_(graph) {}

  /// Nothing unless `value` is an int32 or int64 scalar, or a short vector of known length.
  std::optional<Elements> trace(ValueId value) {
    const Type& type = graph_.graph().type(value);
    if ((type.dtype != DType::Int64 && type.dtype != DType::Int32) || !type.is_static() || type.rank() > 1) return {};
    const int64_t count = element_count(*type.shape);
    if (count > longest) return {};
    std::optional<Elements> elements = --budget_ > 0 ? trace_producer(value) : std::nullopt;
    return elements ? elements : Elements(count);
  }

 private:
  static constexpr int64_t longest = 32;

  std::optional<Elements> trace_producer(ValueId value) {
    if (const std::optional<Ints> numbers = ints(value)) {
      Elements elements;
      for (const int64_t number : *numbers) elements.push_back({number});
      return elements;
    }
    if (const auto shape = graph_.producer<ShapeOf>(value)) return trace_shape(shape);
    if (const auto gather = graph_.producer<Gather>(value)) return pick(gather.input(0), ints(gather.input(1)));
    if (const auto slice = graph_.producer<Slice>(value)) return pick(slice.input(0), sliced_indices(slice));
    if (const auto concat = graph_.producer<Concat>(value)) return trace_concat(concat);
    if (const auto cast = graph_.producer<Cast>(value)) return trace_cast(cast);
    const auto node = graph_.producer<Op>(value);
    return node && only_reshapes(*node) ? trace(node.input(0)) : std::nullopt;
  }

  std::optional<Elements> trace_shape(NodeOf<ShapeOf> shape) const {
    const ValueId tensor = shape.input(0);
    if (graph_.rank(tensor) < 0) return {};
    Elements elements;
    for (const int64_t axis : shape->select(identity_permutation(graph_.rank(tensor)))) {
      const int64_t extent = graph_.graph().type(tensor).dim(axis);
      elements.push_back(extent >= 0 ? Element{extent} : Element{std::nullopt, tensor, static_cast<int>(axis)});
    }
    return elements;
  }

  std::optional<Elements> trace_concat(NodeOf<Concat> concat) {
    Elements elements;
    for (const ValueId input : concat.inputs()) {
      const std::optional<Elements> part = trace(input);
      if (!part) return {};
      elements.insert(elements.end(), part->begin(), part->end());
    }
    return elements;
  }

  /// A model that narrows an extent to int32 counts on it to fit.
  std::optional<Elements> trace_cast(NodeOf<Cast> cast) {
    std::optional<Elements> elements = trace(cast.input(0));
    if (!elements || cast->to == DType::Int64) return elements;
    for (Element& element : *elements) {
      if (element.number) element.number = static_cast<int32_t>(*element.number);
    }
    return elements;
  }

  std::optional<Ints> sliced_indices(NodeOf<Slice> slice) const {
    const Type& type = graph_.graph().type(slice.input(0));
    const std::optional<Ints> starts = ints(slice.input(1));
    const std::optional<Ints> ends = ints(slice.input(2));
    const std::optional<Ints> steps = slice.input(4) == no_value ? Ints() : ints(slice.input(4));
    if (type.rank() != 1 || !type.is_static() || !starts || !ends || !steps) return {};
    const SliceAxis range = Slice::resolve(*type.shape, *starts, *ends, {}, *steps).front();
    Ints indices;
    for (int64_t i = 0; i < range.count; ++i) indices.push_back(range.start + i * range.step);
    return indices;
  }

  std::optional<Elements> pick(ValueId vector, const std::optional<Ints>& indices) {
    const std::optional<Elements> all = indices ? trace(vector) : std::nullopt;
    if (!all) return {};
    const int64_t count = std::ssize(*all);
    Elements picked;
    for (const int64_t index : *indices) {
      if (index < -count || index >= count) return {};
      picked.push_back((*all)[index < 0 ? index + count : index]);
    }
    return picked;
  }

  std::optional<Ints> ints(ValueId value) const {
    const Constant* constant = graph_.graph().constant(value);
    if (constant == nullptr || constant->storage().size() > longest) return {};
    return constant_ints(graph_.graph(), value);
  }

  const Rewriter& graph_;
  int budget_ = 128;
};

/// The input from which the node that computes `tensor` takes its extent on `axis`, in the same place.
ValueId extent_giver(const Rewriter& graph, ValueId tensor, int axis) {
  const auto node = graph.producer<Op>(tensor);
  if (!node) return no_value;
  if (node->as<Binary>() != nullptr) {
    for (const int side : {0, 1}) {
      if (broadcasts_into(graph.type(node.input(1 - side)), graph.type(node.input(side)))) return node.input(side);
    }
  }
  const bool keeps_rows = (node->as<MatMul>() != nullptr || node->as<BlockMatMul>() != nullptr) &&
                          graph.rank(node.input(1)) == 2 && axis + 1 < graph.rank(tensor);
  const bool keeps_all = node->as<Unary>() != nullptr || node->as<Cast>() != nullptr || node->as<Norm>() != nullptr;
  return keeps_rows || keeps_all ? node.input(0) : no_value;
}

/// Whether `element` is certain to be the extent of `tensor` on `axis`.
bool is_extent_of(const Rewriter& graph, const Element& element, ValueId tensor, int axis) {
  constexpr int deepest = 8;
  if (element.tensor == no_value || element.axis != axis) return false;
  for (int depth = 0; depth < deepest && tensor != no_value && tensor != element.tensor; ++depth) {
    tensor = extent_giver(graph, tensor, axis);
  }
  return tensor == element.tensor;
}

/// The known extents that are picked out of a partly unknown shape become a constant.
Replacement fold_known_elements(Rewriter& graph, NodeOf<Op> node) {
  if (node->as<Gather>() == nullptr && node->as<Slice>() == nullptr) return {};
  const std::optional<Elements> elements = ElementTracer(graph).trace(node.output());
  if (!elements) return {};
  Ints numbers;
  for (const Element& element : *elements) {
    if (!element.number) return {};
    numbers.push_back(*element.number);
  }
  const Type type = graph.type(node.output());
  return graph.cast(graph.constant(Tensor::from<int64_t>(*type.shape, numbers)), type.dtype);
}

/// A computed target becomes a constant: 0 for the input's own extents, or -1 for the only unknown one. Later nodes
/// then know the other extents.
Replacement fix_reshape_target(Rewriter& graph, NodeOf<Reshape> reshape) {
  const ValueId x = reshape.input(0);
  if (graph.is_constant(reshape.input(1))) return {};
  const std::optional<Elements> elements = ElementTracer(graph).trace(reshape.input(1));
  if (!elements) return {};
  const auto positive = std::count_if(elements->begin(), elements->end(),
                                      [](const Element& element) { return element.number.value_or(0) > 0; });
  Ints target;
  for (const Element& element : *elements) {
    if (element.number) {
      if (*element.number == 0 && reshape->allow_zero) return {};
      target.push_back(*element.number);
    } else if (is_extent_of(graph, element, x, static_cast<int>(target.size()))) {
      target.push_back(0);
    } else {
      if (positive + 1 != std::ssize(*elements)) return {};
      target.push_back(-1);
    }
  }
  return graph.reshape(x, target);
}

}  // namespace

Rules shape_rules() { return {on<Op, fold_known_elements>, on<Reshape, fix_reshape_target>}; }

}  // namespace plumb::passes
