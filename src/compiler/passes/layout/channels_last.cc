#include <algorithm>
#include <utility>

#include "compiler/passes/layout/layout_map.h"
#include "compiler/passes/layout/reshape_layout.h"
#include "compiler/passes/layout/sinking.h"
#include "compiler/passes/optimize.h"
#include "compiler/passes/subgraphs.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/convolution.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/pool.h"
#include "runtime/ops/quantized.h"
#include "runtime/ops/reshape.h"
#include "runtime/ops/window_rules.h"

namespace plumb::passes {
namespace {

/// A convolution or pool, restated for data of this rank in another layout.
struct ImageOp {
  Op op;
  int rank = 0;
};

template <class T>
std::optional<ImageOp> in_layout(Layout layout, T op) {
  if (std::exchange(op.layout, layout) == layout) return std::nullopt;
  return ImageOp{op, op.window.spatial_rank() + 2};
}

/// For an integer operator, whose member `part` has the layout.
template <class T, class Part>
std::optional<ImageOp> in_layout(Layout layout, T op, Part T::*part) {
  if (std::exchange((op.*part).layout, layout) == layout) return std::nullopt;
  return ImageOp{op, (op.*part).window.spatial_rank() + 2};
}

std::optional<ImageOp> as_image_op(const Graph& graph, const Node& node, Layout layout) {
  if (const auto* conv = node.op.as<QuantizedConv>()) return in_layout(layout, *conv, &QuantizedConv::conv);
  if (const auto* pool = node.op.as<QuantizedAveragePool>())
    return in_layout(layout, *pool, &QuantizedAveragePool::pool);
  if (node.input(0) == no_value) return std::nullopt;
  const DType dtype = graph.type(node.input(0)).dtype;
  if (dtype != DType::Float32 && !(is_8_bit(dtype) && node.op.as<Pool>() != nullptr)) return std::nullopt;
  if (const auto* conv = node.op.as<Conv>()) return in_layout(layout, *conv);
  if (const auto* transposed = node.op.as<ConvTranspose>()) return in_layout(layout, *transposed);
  const auto* pool = node.op.as<Pool>();
  return pool != nullptr && !pool->with_indices ? in_layout(layout, *pool) : std::nullopt;
}

/// For each value, whether it reaches a convolution or pool through nodes that work in any layout.
std::vector<bool> find_images(const Graph& graph, Layout layout) {
  std::vector<bool> image(graph.value_count());
  for (NodeId id = graph.node_count() - 1; id >= 0; --id) {
    const Node& node = graph.node(id);
    const bool feeds_image = std::any_of(node.outputs.begin(), node.outputs.end(), [&](ValueId v) { return image[v]; });
    const int rank = feeds_image && node.input(0) != no_value ? graph.type(node.input(0)).rank() : -1;
    if (feeds_image && joins_inputs(node.op)) {
      for (const ValueId input : node.inputs) {
        if (input != no_value) image[input] = true;
      }
    } else if (as_image_op(graph, node, layout) || (rank > 0 && restate(graph, node, identity_permutation(rank)))) {
      image[node.input(0)] = true;
    }
  }
  return image;
}

int count_long_axes(const Type& type) {
  return type.rank() - static_cast<int>(std::count(type.shape->begin(), type.shape->end(), 1));
}

class LayoutChange {
 public:
  LayoutChange(const Graph& from, Layout layout) : from_(from), layout_(layout), images_(find_images(from, layout)) {}

  Graph run() {
    for (const ValueId input : from_.inputs()) map_.set(input, {graph_.add_input(from_.type(input))});
    for (NodeId id = 0; id < from_.node_count(); ++id) {
      const Node& node = from_.node(id);
      builder_.set_origin(node.origin);
      if (!convert_image_op(node) && !defer_transpose(id) && !sink_below(node)) copy(node);
    }
    for (const ValueId output : map_.plain(from_.outputs())) graph_.add_output(output);
    return without_dead_code(graph_);
  }

 private:
  /// What an image in the new layout is owed.
  Ints image_pending(int rank) const {
    const Layout old_layout = layout_ == Layout::ChannelsLast ? Layout::ChannelsFirst : Layout::ChannelsLast;
    return layout_permutation(rank, layout_, old_layout);
  }

  void copy(const Node& node) {
    const auto pass = [&](const Graph& inner) { return LayoutChange(inner, layout_).run(); };
    add(node, with_subgraphs_rewritten(node.op, pass), map_.plain(node.inputs), {});
  }

  /// Adds the counterpart of `node`, whose outputs are placed as `like` is.
  void add(const Node& node, const Op& op, ValueIds inputs, Placed like) {
    const ValueIds outputs = graph_.add_node(op, std::move(inputs), node.origin);
    for (size_t i = 0; i < outputs.size(); ++i) {
      like.value = outputs[i];
      map_.set(node.outputs[i], like);
    }
  }

  /// `first`, and then the node's other inputs as they were.
  ValueIds with_first_input(const Node& node, ValueId first) {
    ValueIds inputs{first};
    for (size_t i = 1; i < node.inputs.size(); ++i) inputs.push_back(map_.plain(node.inputs[i]));
    return inputs;
  }

  bool convert_image_op(const Node& node) {
    const std::optional<ImageOp> image = as_image_op(from_, node, layout_);
    if (!image) return false;
    const Ints pending = image_pending(image->rank);
    add(node, image->op, with_first_input(node, map_.under(node.input(0), pending)), {no_value, pending, true});
    return true;
  }

  /// Whether a value that is owed `pending` is an image in the new layout. A sequence of rank 3 is one only on its way
  /// to a convolution: otherwise a whole transformer would run transposed.
  bool is_image(ValueId value, const Ints& pending) const {
    const int rank = static_cast<int>(pending.size());
    if (rank < 3 || (rank == 3 && !images_[value])) return false;
    const Ints wanted = image_pending(rank);
    if (pending == wanted) return true;
    // Where extents of 1 lie makes no difference, unless they are all that moves.
    const std::optional<Shape>& shape = from_.type(value).shape;
    return shape && !same_memory_order(*shape, pending, identity_permutation(rank)) &&
           same_memory_order(*shape, pending, wanted);
  }

  bool defer_transpose(NodeId id) {
    const Node& node = from_.node(id);
    const auto* transpose = node.op.as<Transpose>();
    if (transpose == nullptr || !from_.type(node.input(0)).shape) return false;
    const Placed& x = map_.get(node.input(0));
    const Ints permutation = transpose->resolve(from_.type(node.input(0)).rank());
    const Ints pending = x.pending.empty() ? permutation : permute(x.pending, permutation);
    map_.set(node.outputs[0], {x.value, pending, is_image(node.outputs[0], pending), id});
    return true;
  }

  /// Adds the node ahead of the Transpose that its input is owed, if it can.
  bool sink_below(const Node& node) {
    if (joins_inputs(node.op)) return sink_below_join(node);
    if (node.input(0) == no_value) return false;
    const Placed x = map_.get(node.input(0));
    if (x.pending.empty()) return false;
    if (const auto* shape = node.op.as<ShapeOf>()) {
      const ValueId axes = builder_.ints(shape->select(x.pending));
      map_.set(node.outputs[0], {builder_.add(Gather{}, {builder_.shape_of(x.value), axes})});
      return true;
    }
    if (only_reshapes(node.op) && sink_below_reshape(node, x)) return true;
    const std::optional<Restated> restated = restate(from_, node, x.pending);
    if (!restated || !(x.sinks || is_image(node.outputs[0], restated->pending))) return false;
    ValueIds inputs = with_first_input(node, x.value);
    if (restated->axes_input > 0) {
      inputs.resize(std::max(inputs.size(), restated->axes_input + 1), no_value);
      inputs[restated->axes_input] = builder_.ints(restated->axes);
    }
    add(node, restated->op, std::move(inputs), {no_value, restated->pending, true, x.transpose});
    return true;
  }

  bool sink_below_reshape(const Node& node, const Placed& x) {
    const Type& from = from_.type(node.input(0));
    const Type& to = from_.type(node.outputs[0]);
    const auto sunk = from.shape && to.shape ? sink_reshape(*from.shape, *to.shape, x.pending) : std::nullopt;
    if (!sunk) return false;
    const bool sinks = x.sinks || is_image(node.outputs[0], sunk->after);
    // Outside images, only a Reshape that costs no Transpose of its own is worth sinking.
    if (!sinks && sunk->before != x.pending) return false;
    const ValueIds inputs{map_.under(node.input(0), sunk->before), builder_.ints(sunk->target)};
    add(node, Reshape{}, inputs, {no_value, sunk->after, sinks, x.transpose});
    return true;
  }

  /// The input whose layout the others should take: of those that span the most axes, one that sinks.
  const Placed* find_leader(const Node& node) {
    const int rank = from_.type(node.outputs[0]).rank();
    const Placed* leader = nullptr;
    int best = -1;
    for (const ValueId input : node.inputs) {
      if (input == no_value || from_.constant(input) != nullptr) continue;
      const Type& type = from_.type(input);
      if (!type.shape) return nullptr;
      const Placed& placed = map_.get(input);
      const bool leads = placed.sinks && type.rank() == rank;
      // Parts lie side by side, so none spans another.
      const int span = node.op.as<Concat>() != nullptr ? 0 : count_long_axes(type);
      const int preference = !leads ? 0 : placed.pending == image_pending(rank) ? 2 : 1;
      if (const int score = 3 * span + preference; score > best) {
        best = score;
        leader = leads ? &placed : nullptr;
      }
    }
    return leader;
  }

  bool sink_below_join(const Node& node) {
    const Placed* leader = find_leader(node);
    if (leader == nullptr) return false;
    ValueIds inputs;
    for (const ValueId input : node.inputs) {
      const bool fits_any = input == no_value || (from_.type(input).rank() < std::ssize(leader->pending) &&
                                                  count_long_axes(from_.type(input)) == 0);
      inputs.push_back(fits_any ? map_.plain(input) : map_.under(input, leader->pending));
    }
    add(node, restate(from_, node, leader->pending).value().op, std::move(inputs), *leader);
    return true;
  }

  const Graph& from_;
  Layout layout_;
  std::vector<bool> images_;
  Graph graph_;
  Builder builder_{graph_};
  LayoutMap map_{from_, builder_};
};

}  // namespace
}  // namespace plumb::passes

plumb::Graph plumb::to_channels_last(const Graph& graph) {
  return passes::LayoutChange(graph, Layout::ChannelsLast).run();
}

plumb::Graph plumb::to_channels_first(const Graph& graph) {
  const auto changes = [&](const Node& node) {
    return passes::as_image_op(graph, node, Layout::ChannelsFirst).has_value();
  };
  if (std::none_of(graph.nodes().begin(), graph.nodes().end(), changes)) return graph;
  return passes::LayoutChange(graph, Layout::ChannelsFirst).run();
}
