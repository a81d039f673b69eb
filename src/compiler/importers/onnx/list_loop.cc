#include "compiler/importers/onnx/list_loop.h"

#include <algorithm>

#include "compiler/importers/onnx/packed_list.h"
#include "compiler/importers/onnx/scope.h"

namespace plumb::onnx {
namespace {

/// The nodes that read a name, with null for each subgraph or output of the graph that does.
std::vector<const NodeProto*> readers_of(const GraphProto& graph, std::string_view name) {
  std::vector<const NodeProto*> readers(std::ranges::count(graph.outputs, name, &ValueInfoProto::name));
  for (const NodeProto& node : graph.nodes) {
    readers.insert(readers.end(), std::ranges::count(node.inputs, name), &node);
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph && std::ranges::count(attribute.graph->free_names, name) > 0) readers.push_back(nullptr);
    }
  }
  return readers;
}

bool is_operator(const NodeProto* node, std::string_view op) {
  return node != nullptr && node->domain.empty() && node->op == op;
}

/// Whether all that the body does with a carried sequence is to append one tensor to it.
bool only_appends(const GraphProto& body, size_t carried) {
  std::string_view name = provided_inputs(body)[2 + carried]->name;
  int appends = 0;
  for (;;) {
    const std::vector<const NodeProto*> readers = readers_of(body, name);
    if (readers.size() != 1) return false;
    const NodeProto* node = readers[0];
    if (node == nullptr) return appends == 1 && name == body.outputs[1 + carried].name;
    const bool is_append = is_operator(node, "SequenceInsert") && (node->inputs.size() < 3 || node->inputs[2].empty());
    if ((!is_append && !is_operator(node, "Identity")) || node->outputs.size() != 1) return false;
    appends += is_append ? 1 : 0;
    name = node->outputs[0];
  }
}

/// Whether tensors of this type, which the loop collects in one of its outputs, all have one shape.
bool have_one_shape(OnnxNode& loop, size_t output, const Type& type) {
  if (type.is_static()) return true;
  if (!type.shape || output >= loop.output_count()) return false;
  const auto demands_it = [&](const NodeProto* reader) {
    if (!is_operator(reader, "ConcatFromSequence")) return false;
    const Bindings none;
    OnnxNode join(loop.scope(), *reader, none, loop.opset(), false);
    return join.flag("new_axis") || type.dim(join.integer("axis")) != unknown_dim;
  };
  return std::ranges::any_of(readers_of(loop.scope().graph(), loop.proto().outputs[output]), demands_it);
}

/// How one carried value of the source passes through the core loop.
struct Carried {
  enum class Way {
    Tensor,
    Stacked,  ///< The body gives each new tensor as a slice, so the time is linear in the iterations.
    Packed,   ///< The body takes and gives the whole sequence.
  };
  Way way = Way::Tensor;
  Binding start;
  int rank = -1;
};

/// A sequence that was to be stacked turned out to hold tensors whose shapes may differ.
struct ShapesDiffer : std::exception {};

class LoopBuilder {
 public:
  LoopBuilder(OnnxNode& node, const GraphProto& body, const Bindings& starts) : node_(node), body_(body) {
    require(provided_inputs(body).size() == starts.size() + 2, "its subgraph takes {} inputs, but gets {}",
            provided_inputs(body).size(), starts.size() + 2);
    for (size_t i = 0; i < starts.size(); ++i) {
      const Way list_way = starts[i].is_sequence() && only_appends(body, i) ? Way::Stacked : Way::Packed;
      carried_.push_back({starts[i].is_sequence() ? list_way : Way::Tensor, starts[i]});
    }
  }

  Bindings build() {
    for (;;) {
      try {
        return try_build();
      } catch (const ShapesDiffer&) {
        continue;
      }
    }
  }

 private:
  using Way = Carried::Way;

  Bindings try_build() {
    Exprs initial;
    for (Carried& value : carried_) {
      if (value.way == Way::Tensor) initial.push_back(as_tensor(value.start));
      if (value.way != Way::Packed) continue;
      const PackedList list = PackedList::of(node_.builder(), value.start);
      initial.insert(initial.end(), {list.elements, list.extents, list.sizes});
      value.rank = list.rank;
    }
    // The body can end a counted loop too: that is how exporters write a `break`, and ONNX Runtime obeys it.
    const Expr condition = node_.has(1) ? node_.input(1) : node_.scalar(DType::Bool, 1);
    const Exprs outputs = build_loop(node_.builder(), node_.optional(0), condition, initial,
                                     [&](Subgraph& target, const Exprs& inputs) { return lower_body(target, inputs); });
    auto next = outputs.begin();
    Bindings results = take_carried(next);
    for (size_t i = 0; i < carried_.size(); ++i) {
      if (carried_[i].way == Way::Stacked) results[i] = after(carried_[i].start, *next++);
    }
    results.insert(results.end(), next, outputs.end());
    return results;
  }

  /// With an empty list for each stacked sequence.
  Bindings take_carried(Exprs::const_iterator& next) const {
    Bindings values;
    for (const Carried& value : carried_) {
      if (value.way == Way::Tensor) values.emplace_back(*next++);
      if (value.way == Way::Stacked) values.push_back(Binding::list({}));
      if (value.way != Way::Packed) continue;
      values.push_back(PackedList{next[0], next[1], next[2], value.rank}.binding());
      next += 3;
    }
    return values;
  }

  Exprs lower_body(Subgraph& target, const Exprs& inputs) {
    auto next = inputs.begin() + 2;
    Bindings arguments = take_carried(next);
    arguments.insert(arguments.begin(), inputs.begin(), inputs.begin() + 2);
    const Bindings results = node_.scope().lower_nested(body_, body_inputs(body_, arguments), &target);
    Exprs outputs{as_tensor(results[0])};
    Exprs slices;
    for (size_t i = 0; i < carried_.size(); ++i) {
      const Binding& result = results[1 + i];
      if (carried_[i].way == Way::Tensor) outputs.push_back(as_tensor(result));
      if (carried_[i].way == Way::Stacked) slices.push_back(appended_slice(i, result));
      if (carried_[i].way != Way::Packed) continue;
      const PackedList list = PackedList::of(target.builder(), result);
      outputs.insert(outputs.end(), {list.elements, list.extents, list.sizes});
      carried_[i].rank = common_rank(carried_[i].rank, list.rank);
    }
    outputs.insert(outputs.end(), slices.begin(), slices.end());
    for (size_t i = 1 + carried_.size(); i < results.size(); ++i) outputs.push_back(as_tensor(results[i]));
    return outputs;
  }

  Expr appended_slice(size_t i, const Binding& list) {
    if (list.values.size() == 1 && have_one_shape(node_, i, list.values[0].type())) return list.values[0];
    carried_[i].way = Way::Packed;
    throw ShapesDiffer();
  }

  /// The sequence `start`, and then the slices of `stacked`.
  Binding after(const Binding& start, Expr stacked) const {
    Binding slices;
    slices.kind = Binding::Kind::Pieces;
    slices.drops_axis = true;
    slices.values = {stacked, (stacked.extent(0) + 1).iota()};
    if (start.values.empty()) return slices;
    return PackedList::of(node_.builder(), start).followed_by(PackedList::of(node_.builder(), slices)).binding();
  }

  OnnxNode& node_;
  const GraphProto& body_;
  std::vector<Carried> carried_;
};

}  // namespace

Bindings body_inputs(const GraphProto& body, Bindings inputs) {
  const std::vector<const ValueInfoProto*> declared = provided_inputs(body);
  for (size_t i = 0; i < std::min<size_t>(declared.size(), 2); ++i) {
    const auto& shape = declared[i]->shape;
    if (shape && shape->size() == 1) inputs[i] = inputs[i].values[0].as_vector();
  }
  return inputs;
}

Bindings build_list_loop(OnnxNode& node, const GraphProto& body, const Bindings& carried) {
  return LoopBuilder(node, body, carried).build();
}

}  // namespace plumb::onnx
