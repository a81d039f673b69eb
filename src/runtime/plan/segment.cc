#include "runtime/plan/segment.h"

#include <algorithm>
#include <unordered_map>

#include "runtime/core/build_parts.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/ops/builder.h"
#include "runtime/ops/control_flow.h"
#include "runtime/ops/generate.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/suppression.h"
#include "runtime/plan/source_layout.h"

namespace plumb {
namespace {

enum class Part { Bound, Unsized, Rest };

/// Where a value of the graph being bound has gone.
struct Place {
  Part part = Part::Bound;
  ValueId id = no_value;
};
using Places = std::vector<Place>;

bool is_read_by_value(const Op& op, size_t input, SliceBounds slices) {
  return op.is_shape_operand(input) && (slices == SliceBounds::Planned || op.as<Slice>() == nullptr);
}

class Binder {
 public:
  Binder(SliceBounds slices, const Backend& first) : slices_(slices), first_(first) {}

  Segment bind_segment(const Graph& graph, std::span<const Tensor> inputs, const std::vector<bool>& read_by_value) {
    Places places;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ValueId input = bound_.add_input(Type::of(inputs[i]));
      places.push_back({Part::Bound, read_by_value[i] ? bound_.add_constant(inputs[i].clone()) : input});
    }
    const Places outputs = inline_graph(graph, places);
    if (unsized_.node_count() == 0 && rest_.node_count() == 0) {
      for (const Place& output : outputs) bound_.add_output(output.id);
      return {std::move(bound_), nullptr, nullptr};
    }
    for (const Place& output : outputs) rest_.add_output(carry(output, Part::Rest));
    GraphPtr unsized = std::make_shared<Graph>(std::move(unsized_));
    return {std::move(bound_), std::move(unsized), std::make_shared<Graph>(std::move(rest_))};
  }

 private:
  Graph& graph_of(Part part) { return part == Part::Bound ? bound_ : part == Part::Unsized ? unsized_ : rest_; }

  Places inline_graph(const Graph& graph, const Places& inputs) {
    Places places(graph.value_count());
    const auto define = [&](const ValueIds& values, const Places& results) {
      for (size_t i = 0; i < values.size(); ++i) {
        places[values[i]] = results[i];
        Graph& home = graph_of(results[i].part);
        if (home.constant(results[i].id) != nullptr) continue;
        for (const SourceTensor& source : graph.value(values[i]).sources) home.add_source(results[i].id, source);
      }
    };
    const auto find = [&](const ValueIds& values) {
      Places found(values.size());
      for (size_t i = 0; i < values.size(); ++i) {
        if (values[i] == no_value) continue;
        Place& place = places[values[i]];
        if (place.id == no_value) place.id = bound_.add_constant(graph.value(values[i]).constant);
        found[i] = place;
      }
      return found;
    };
    define(graph.inputs(), inputs);
    for (const Node& node : graph.nodes()) define(node.outputs, place_node(graph, node, find(node.inputs)));
    return find(graph.outputs());
  }

  bool can_bind(const Node& node, const Places& inputs) const {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].id == no_value) continue;
      if (inputs[i].part != Part::Bound) return false;
      if (is_read_by_value(node.op, i, slices_) && bound_.constant(inputs[i].id) == nullptr) return false;
    }
    return true;
  }

  Places place_node(const Graph& graph, const Node& node, const Places& inputs) {
    if (!can_bind(node, inputs)) {
      Types types;
      for (const ValueId output : node.outputs) types.push_back(graph.type(output));
      return add_node(Part::Rest, node, inputs, std::move(types));
    }
    if (const auto* branch = node.op.as<If>()) {
      const std::optional<double> condition = constant_scalar(bound_, inputs[0].id);
      require(condition.has_value(), "{}: the condition must be one element", describe_node(node.op, node.origin));
      return inline_graph(*condition != 0 ? *branch->then_branch : *branch->else_branch,
                          {inputs.begin() + 1, inputs.end()});
    }
    try {
      return bind_node(graph, node, inputs);
    } catch (const Error& error) {
      rethrow_in(describe_node(node.op, node.origin), error);
    }
  }

  Places bind_node(const Graph& graph, const Node& node, const Places& inputs) {
    if (const auto* assertion = node.op.as<Assert>()) {
      assertion->check(bound_.constant(inputs[0].id)->tensor());
      return {inputs[1]};
    }
    ValueIds ids(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) ids[i] = inputs[i].id;
    Types types;
    try {
      types = bound_.infer(node.op, ids);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::InvalidModel) rethrow_in_source_layout(graph, node, bound_, ids);
      throw;
    }
    require(types.size() == node.outputs.size(), "the number of outputs depends on the inputs");

    // These need the executor itself, for its plans and for its draw.
    bool sized = node.op.as<Loop>() == nullptr && node.op.as<Random>() == nullptr;
    for (size_t i = 0; i < ids.size(); ++i)
      sized = sized && (ids[i] == no_value || !node.op.is_shape_operand(i) || bound_.constant(ids[i]) != nullptr);
    bool empty = true;
    for (const Type& type : types) {
      sized = sized && type.is_static();
      empty = sized && checked_byte_size(type.dtype, *type.shape) == 0 && empty;
    }
    std::optional<std::vector<Tensor>> known;
    if (empty) {
      known.emplace();
      for (const Type& type : types) known->push_back(Tensor::zeros(type.dtype, *type.shape));
    } else if (is_quick_to_fold(ids, types)) {
      known = try_fold(bound_, node.op, ids, types, most_folded_elements);
    }
    if constexpr (has_part(NonMaxSuppression::name)) {
      if (const ValueId best = known ? no_value : add_best_boxes(node, ids); best != no_value)
        return add_node(Part::Unsized, {.op = ListBoxes{}, .origin = node.origin}, {{Part::Bound, best}},
                        std::move(types));
    }
    if (!known) return add_node(sized ? Part::Bound : Part::Unsized, node, inputs, std::move(types));
    Places constants;
    for (Tensor& tensor : *known) constants.push_back({Part::Bound, bound_.add_constant(std::move(tensor))});
    return constants;
  }

  /// The part of a non-maximum suppression that has a fixed size, if a device takes it.
  ValueId add_best_boxes(const Node& node, const ValueIds& ids) {
    const auto* suppression = node.op.as<NonMaxSuppression>();
    if (suppression == nullptr || first_.on_host()) return no_value;
    std::vector<Tensor> settings(ids.size());
    for (size_t i = 2; i < ids.size(); ++i) {
      if (ids[i] == no_value) continue;
      if (bound_.constant(ids[i]) == nullptr) return no_value;
      settings[i] = bound_.constant(ids[i])->tensor();
    }
    const ValueId best =
        bound_.add_node(BestBoxes{suppression->rule(Inputs(settings))}, {ids[0], ids[1]}, node.origin)[0];
    // If it is refused, nothing reads it and so it never runs.
    return first_.refusal(bound_, *bound_.producer(best)) ? no_value : best;
  }

  /// Larger results are left to the backend, so that a new plan is cheap and holds little memory.
  bool is_quick_to_fold(const ValueIds& inputs, const Types& types) const {
    const auto large = [](const Type& type) {
      return type.is_static() && element_count(*type.shape) > most_folded_elements;
    };
    const auto packed = [&](ValueId input) {
      return bound_.constant(input) != nullptr && bound_.constant(input)->plain() == nullptr;
    };
    return std::none_of(types.begin(), types.end(), large) && std::none_of(inputs.begin(), inputs.end(), packed);
  }

  Places add_node(Part part, const Node& node, const Places& inputs, Types types) {
    ValueIds ids(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i)
      ids[i] = node.op.is_shape_operand(i) ? carry(inputs[i], part) : carry_data(inputs[i], part);
    Places outputs;
    for (const ValueId id : graph_of(part).add_typed_node(node.op, std::move(ids), std::move(types), node.origin)) {
      outputs.push_back({part, id});
    }
    return outputs;
  }

  /// As `carry`. To hand on a reshaped input would copy it, so a large one is reshaped again where it is needed.
  ValueId carry_data(Place place, Part to) {
    const Node* node = place.part == Part::Bound && to != Part::Bound ? bound_.producer(place.id) : nullptr;
    if (node == nullptr || !only_reshapes(node->op) || bound_.producer(node->inputs[0]) != nullptr ||
        element_count(*bound_.type(place.id).shape) <= most_folded_elements) {
      return carry(place, to);
    }
    ValueIds ids = node->inputs;
    for (ValueId& id : ids) id = carry({Part::Bound, id}, to);
    const ValueId again =
        graph_of(to).add_typed_node(node->op, std::move(ids), {bound_.type(place.id)}, node->origin)[0];
    for (const SourceTensor& source : bound_.value(place.id).sources) graph_of(to).add_source(again, source);
    return again;
  }

  /// The same value in a later part, handed on as an output of one part and an input of the next.
  ValueId carry(Place place, Part to) {
    if (place.id == no_value || place.part == to) return place.id;
    const Part next = place.part == Part::Bound ? Part::Unsized : Part::Rest;
    Graph& from = graph_of(place.part);
    const auto [carried, is_new] = (next == Part::Unsized ? into_unsized_ : into_rest_).try_emplace(place.id);
    if (is_new && from.constant(place.id) != nullptr) {
      carried->second = graph_of(next).add_constant(from.value(place.id).constant);
    } else if (is_new) {
      from.add_output(place.id);
      carried->second = graph_of(next).add_input(from.type(place.id));
      for (const SourceTensor& source : from.value(place.id).sources)
        graph_of(next).add_source(carried->second, source);
    }
    return carry({next, carried->second}, to);
  }

  static constexpr int64_t most_folded_elements = 1024;

  SliceBounds slices_;
  const Backend& first_;
  Graph bound_;
  Graph unsized_;
  Graph rest_;
  std::unordered_map<ValueId, ValueId> into_unsized_;
  std::unordered_map<ValueId, ValueId> into_rest_;
};

}  // namespace

std::vector<bool> inputs_read_by_value(const Graph& graph, SliceBounds slices) {
  std::vector<bool> is_operand(graph.value_count());
  for (const Node& node : graph.nodes()) {
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != no_value && is_read_by_value(node.op, i, slices)) is_operand[node.inputs[i]] = true;
    }
  }
  std::vector<bool> read;
  for (const ValueId input : graph.inputs()) read.push_back(is_operand[input]);
  return read;
}

Segment bind_segment(const Graph& graph, std::span<const Tensor> inputs, const std::vector<bool>& read_by_value,
                     SliceBounds slices, const Backend& first) {
  return Binder(slices, first).bind_segment(graph, inputs, read_by_value);
}

}  // namespace plumb
