#include "compiler/decoders/caching_step.h"

#include <algorithm>
#include <map>

#include "compiler/decoders/appending.h"
#include "compiler/decoders/copying_step.h"
#include "compiler/decoders/masks.h"
#include "compiler/decoders/survey.h"
#include "compiler/importers/expr.h"
#include "runtime/graph/copy.h"
#include "runtime/ops/cache.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/matmul.h"
#include "runtime/ops/movement.h"
#include "runtime/ops/reshape.h"

namespace plumb::decoders {
namespace {

/// An Attention node, and what replaces it.
struct CachedLayer {
  CachedAttention op;
  ValueId k = no_value;
  ValueId v = no_value;
  CausalMask mask;
  size_t cache = 0;
};

struct Layers {
  std::map<NodeId, CachedLayer> by_node;
  Types context_caches;
  Types own_caches;
  std::vector<bool> is_cached;  ///< By state.
};

void add_cache(Types& caches, const Type& k, const Type& v) {
  require(k.rank() == 4 && v.rank() == 4 && k.dim(0) == 1 && k.dim(1) == v.dim(1),
          "the keys {} and the values {} have no heads in common", k, v);
  caches.push_back({DType::Float32, Shape{k.dim(1), unknown_dim, k.dim(3), panel_width}});
  caches.push_back({DType::Float32, Shape{k.dim(1), ceil_div(v.dim(3), panel_width), unknown_dim, panel_width}});
}

class LayerReader {
 public:
  LayerReader(const Decoder& copying, Survey& survey)
      : graph_(*copying.step), survey_(survey), finder_(copying, survey.is_data()) {
    ValueIds others = graph_.inputs();
    others.erase(others.begin() + Decoder::Context);
    follows_tokens_ = dependents_of(graph_, others);
    layers_.is_cached.resize(copying.states.size());
  }

  Layers read() {
    for (NodeId id = 0; id < graph_.node_count(); ++id) {
      const Node& node = graph_.node(id);
      if (node.op.as<Attention>() == nullptr) continue;
      try {
        if (finder_.state_in(node.inputs[1])) read_own(id, node);
        if (is_of_context(node.inputs[1]) && is_of_context(node.inputs[2])) read_context(id, node);
      } catch (const Error& error) {
        rethrow_in(describe_node(node.op, node.origin), error);
      }
    }
    return std::move(layers_);
  }

 private:
  bool is_of_context(ValueId value) const { return survey_.is_data()[value] && !follows_tokens_[value]; }
  const Type& type(ValueId value) { return survey_.typical().type(value); }

  void read_own(NodeId id, const Node& node) {
    const Appending keys = finder_.read(node.inputs[1], survey_.typical());
    const Appending values = finder_.read(node.inputs[2], survey_.typical());
    for (const size_t state : {keys.state, values.state}) {
      // An export may drop what lies outside a window, which the probes of a short sequence do not show.
      const Probe& last = survey_.probes().back();
      require(last.type(graph_.outputs()[1 + state]).dim(2) > last.place().position, "it keeps only part of its past");
      layers_.is_cached[state] = true;
    }
    const auto [known, is_new] = caches_.try_emplace({keys.state, values.state}, layers_.own_caches.size());
    if (is_new) add_cache(layers_.own_caches, type(keys.steps), type(values.steps));
    const CausalMask mask = read_causal_mask(node, keys.ends_with_zeros && values.ends_with_zeros, survey_.probes());
    layers_.by_node[id] = {{node.op.as<Attention>()->scale, type(values.steps).dim(3), true, mask.window},
                           keys.steps,
                           values.steps,
                           mask,
                           known->second};
  }

  void read_context(NodeId id, const Node& node) {
    require(sees_all_keys(node, survey_.probes()), "it masks the encoder's output");
    for (const Probe& probe : survey_.probes()) {
      require(probe.type(node.inputs[1]).dim(-2) == probe.type(graph_.inputs()[Decoder::Context]).dim(1),
              "its keys do not match the encoder's steps");
    }
    layers_.by_node[id] = {{node.op.as<Attention>()->scale, type(node.inputs[2]).dim(-1), false},
                           node.inputs[1],
                           node.inputs[2],
                           {},
                           layers_.context_caches.size()};
    add_cache(layers_.context_caches, type(node.inputs[1]), type(node.inputs[2]));
  }

  const Graph& graph_;
  Survey& survey_;
  AppendingFinder finder_;
  std::vector<bool> follows_tokens_;
  std::map<std::pair<size_t, size_t>, size_t> caches_;
  Layers layers_;
};

/// What the step would see of a state or a context at the start of a sequence, as far as shapes go. Zeros that are
/// computed from `unknown` are never folded, and plans drop them once the shapes are known.
ValueId stand_in(Builder& builder, const Type& type, ValueId unknown) {
  if (element_count(*type.shape) == 0) return builder.constant(Tensor::zeros(type.dtype, *type.shape));
  return builder.add(Expand{}, {builder.cast(unknown, type.dtype), builder.ints(*type.shape)});
}

/// Each value of the copying step has a version for the start of a sequence, which serves all shapes. Most also have a
/// live one, which is right at every position. Masks and all that holds the past have none.
class StepRewriter {
 public:
  StepRewriter(const Decoder& copying, Survey& survey, const Layers& layers)
      : copying_(copying),
        from_(*copying.step),
        survey_(survey),
        layers_(layers),
        at_start_(from_, graph_),
        live_(from_.value_count(), no_value) {}

  Decoder run() {
    add_inputs();
    for (NodeId id = 0; id < from_.node_count(); ++id) {
      builder_.set_origin(from_.node(id).origin);
      const auto layer = layers_.by_node.find(id);
      layer != layers_.by_node.end() ? add_attention(from_.node(id), layer->second) : add_node(from_.node(id));
    }
    graph_.add_output(needed(from_.outputs()[0]));
    for (size_t i = 0; i < copying_.states.size(); ++i) {
      if (!layers_.is_cached[i]) graph_.add_output(needed(from_.outputs()[1 + i]));
    }
    for (const auto& [cache, length] : lengths_) graph_.add_output(length);
    decoder_.step = tidied(graph_);
    return std::move(decoder_);
  }

 private:
  Expr position() { return {builder_, graph_.inputs()[Decoder::Position]}; }
  ValueId live(ValueId value) {
    return value == no_value || from_.constant(value) != nullptr ? at_start_.get(value) : live_[value];
  }
  bool is_live(ValueId value) { return value == no_value || live(value) != no_value; }

  void define(ValueId value, ValueId everywhere) {
    at_start_.set(value, everywhere);
    live_[value] = everywhere;
  }

  ValueId needed(ValueId value) {
    if (is_live(value)) return live(value);
    // The first node on the way back that has data for its result, and cannot be kept.
    const Node* node = from_.producer(value);
    for (const Node* earlier = node; earlier != nullptr;) {
      node = earlier;
      const auto dead = std::ranges::find_if(
          node->inputs, [&](ValueId input) { return !is_live(input) && survey_.is_data()[input]; });
      earlier = dead == node->inputs.end() ? nullptr : from_.producer(*dead);
    }
    fail(ErrorCode::Unsupported, "{} depends on the length of the past, and not as attention or a position does",
         node != nullptr ? describe_node(node->op, node->origin) : "an output");
  }

  void add_inputs() {
    const ValueIds& inputs = from_.inputs();
    for (size_t i = 0; i < Decoder::FirstCache; ++i) {
      const bool is_read_before = i == Decoder::Context && !layers_.context_caches.empty();
      live_[inputs[i]] =
          graph_.add_input(is_read_before ? Type{from_.type(inputs[i]).dtype, Shape{0}} : from_.type(inputs[i]));
    }
    for (const Types* caches : {&layers_.context_caches, &layers_.own_caches}) {
      for (const Type& cache : *caches) graph_.add_input(cache);
    }
    at_start_.set(inputs[Decoder::Tokens], live_[inputs[Decoder::Tokens]]);
    at_start_.set(inputs[Decoder::Position], builder_.scalar(DType::Int64, 0));
    const auto hide = [&](ValueId input) {
      at_start_.set(input, stand_in(builder_, survey_.probes().front().type(input), position().id()));
      live_[input] = no_value;
    };
    hide(inputs[Decoder::Context]);
    for (size_t i = 0; i < copying_.states.size(); ++i) {
      const ValueId state = inputs[copying_.first_state() + i];
      if (layers_.is_cached[i] || !from_.type(state).is_static()) {
        hide(state);
      } else {
        define(state, graph_.add_input(from_.type(state)));
        decoder_.states.push_back(copying_.states[i]);
      }
    }
  }

  void add_attention(const Node& node, const CachedLayer& layer) {
    const size_t first = Decoder::FirstCache + layer.cache + (layer.op.causal ? layers_.context_caches.size() : 0);
    const ValueId keys = graph_.inputs()[first];
    const ValueId values = graph_.inputs()[first + 1];
    const auto as_float32 = [&](ValueId value) { return builder_.cast(needed(value), DType::Float32); };
    if (layer.op.causal && !lengths_.contains(first))
      lengths_[first] =
          builder_.add(CacheUpdate{}, {keys, values, as_float32(layer.k), as_float32(layer.v), position().id()});
    const auto if_any = [&](const Tensor& tensor) { return tensor ? builder_.constant(tensor) : no_value; };
    const ValueId length = layer.op.causal ? lengths_[first] : graph_.inputs()[Decoder::ContextLength];
    const ValueId result = builder_.add(layer.op, {keys, values, as_float32(node.inputs[0]), length,
                                                   if_any(layer.mask.sinks), if_any(layer.mask.bias)});
    define(node.outputs[0], builder_.cast(result, from_.type(node.outputs[0]).dtype));
  }

  void add_node(const Node& node) {
    if (const ValueId guarded = behind_nan_guard(node); guarded != no_value)
      return define(node.outputs[0], live(guarded));
    const std::optional<ValueIds> inputs = live_inputs(node);
    const bool is_data = survey_.is_data()[node.outputs[0]];
    if (inputs && (is_data || *inputs == at_start_.get(node.inputs))) {
      const ValueIds outputs = graph_.add_node(node.op, *inputs, node.origin);
      for (size_t i = 0; i < outputs.size(); ++i) define(node.outputs[i], outputs[i]);
    } else {
      at_start_.set(node.outputs, graph_.add_node(node.op, at_start_.get(node.inputs), node.origin));
      const ValueIds outputs = inputs ? graph_.add_node(node.op, *inputs, node.origin) : ValueIds();
      for (size_t i = 0; i < node.outputs.size(); ++i)
        live_[node.outputs[i]] = inputs ? outputs[i] : is_data ? no_value : from_position(node, node.outputs[i]);
    }
    if (node.op.as<Gather>() != nullptr && !is_data) limit_by_table(node);
  }

  std::optional<ValueIds> live_inputs(const Node& node) {
    ValueIds inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId input = node.inputs[i];
      if (input != no_value && node.op.as<ShapeOf>() != nullptr) {
        if (!survey_.keeps_shape(input)) return std::nullopt;
        inputs.push_back(at_start_.get(input));
      } else if (input != no_value && node.op.is_shape_operand(i)) {
        if (!survey_.keeps_value(input)) return std::nullopt;
        inputs.push_back(at_start_.get(input));
      } else {
        if (!is_live(input)) return std::nullopt;
        inputs.push_back(live(input));
      }
    }
    return inputs;
  }

  /// PyTorch guards against a query that sees no key, which cannot happen here.
  ValueId behind_nan_guard(const Node& node) {
    if (node.op.as<Where>() == nullptr || is_live(node.inputs[1])) return no_value;
    const Node* test = from_.producer(node.inputs[0]);
    const bool is_guard = test != nullptr && test->op.as<Unary>() != nullptr &&
                          test->op.as<Unary>()->kind == UnaryKind::IsNan && test->inputs[0] == node.inputs[2] &&
                          layers_.by_node.contains(from_.value(node.inputs[2]).producer);
    return is_guard ? node.inputs[2] : no_value;
  }

  /// The live version of a value that the export gets from the length of its past, if there is one.
  ValueId from_position(const Node& node, ValueId value) {
    if (!survey_.keeps_shape(value)) return no_value;
    if (const ValueId rows = rows_of_table(node); rows != no_value) return rows;
    const std::optional<Tensor> slope = survey_.slope(value);
    if (!slope) return no_value;
    const Expr start(builder_, at_start_.get(value));
    if (std::ranges::count(slope->values<int64_t>(), 0) == slope->size()) return start.id();
    return (start + (position() * start.constant(*slope)).cast(start.dtype())).id();
  }

  /// A slice of a table that moves with the position, or rows of the part of a table up to there.
  ValueId rows_of_table(const Node& node) {
    const bool gathers = node.op.as<Gather>() != nullptr;
    const Node* slice = gathers ? from_.producer(node.inputs[0]) : &node;
    if (slice == nullptr || slice->op.as<Slice>() == nullptr || !is_live(slice->inputs[0]) ||
        !is_live(slice->inputs[1]))
      return no_value;
    const std::optional<Ints> axes = slice->input(3) == no_value ? Ints{0} : constant_ints(from_, slice->inputs[3]);
    if (!axes || axes->size() != 1 ||
        (slice->input(4) != no_value && constant_ints(from_, slice->inputs[4]) != Ints{1}))
      return no_value;
    const Expr table(builder_, live(slice->inputs[0]));
    if (gathers) {
      const bool is_prefix =
          constant_ints(from_, slice->inputs[1]) == Ints{0} && survey_.is_never_negative(node.inputs[1]);
      const bool is_same_axis =
          normalize_axis(axes->front(), table.rank()) == normalize_axis(node.op.as<Gather>()->axis, table.rank());
      return is_prefix && is_same_axis && is_live(node.inputs[1])
                 ? builder_.add(node.op, {table.id(), live(node.inputs[1])})
                 : no_value;
    }
    if (!survey_.is_never_negative(slice->inputs[1])) return no_value;
    const Expr count = Expr(builder_, at_start_.get(node.outputs[0])).extent(axes->front());
    return table.gather(axes->front(), count.iota() + Expr(builder_, live(slice->inputs[1])).cast(DType::Int64)).id();
  }

  void limit_by_table(const Node& gather) {
    if (from_.constant(gather.inputs[0]) == nullptr || !is_live(gather.inputs[1])) return;
    if (const std::optional<int64_t> offset = survey_.offset_from_position(gather.inputs[1])) {
      const int64_t rows = from_.type(gather.inputs[0]).dim(gather.op.as<Gather>()->axis);
      decoder_.most_positions = std::min(decoder_.most_positions, rows - *offset);
    }
  }

  const Decoder& copying_;
  const Graph& from_;
  Survey& survey_;
  const Layers& layers_;
  Graph graph_;
  Builder builder_{graph_};
  ValueMap at_start_;
  ValueIds live_;
  std::map<size_t, ValueId> lengths_;  ///< By the input that holds the keys.
  Decoder decoder_;
};

GraphPtr listening_graph(const Graph& step, Survey& survey, const Layers& layers) {
  Graph graph;
  Builder builder(graph);
  ValueMap map(step, graph);
  const ValueId context = step.inputs()[Decoder::Context];
  map.copy_as_input(context);
  for (const Type& cache : layers.context_caches) graph.add_input(cache);
  const ValueId zero = builder.scalar(DType::Int64, 0);
  const ValueId unknown = builder.add(Reduce{ReduceKind::Max, false}, {map.get(context)});
  map.set(step.inputs()[Decoder::Position], zero);
  for (const ValueId input : step.inputs()) {
    if (!map.has(input)) map.set(input, stand_in(builder, survey.probes().front().type(input), unknown));
  }
  for (const Node& node : step.nodes())
    map.set(node.outputs, graph.add_node(node.op, map.get(node.inputs), node.origin));
  for (const auto& [id, layer] : layers.by_node) {
    if (layer.op.causal) continue;
    builder.set_origin(step.node(id).origin);
    graph.add_output(builder.add(CacheUpdate{}, {graph.inputs()[1 + layer.cache], graph.inputs()[2 + layer.cache],
                                                 builder.cast(map.get(layer.k), DType::Float32),
                                                 builder.cast(map.get(layer.v), DType::Float32), zero}));
  }
  return tidied(graph);
}

}  // namespace

Decoder caching_decoder(const Decoder& copying) {
  Survey survey(copying);
  const Layers layers = LayerReader(copying, survey).read();
  Decoder decoder = StepRewriter(copying, survey, layers).run();
  if (!layers.context_caches.empty()) decoder.listen = listening_graph(*copying.step, survey, layers);
  decoder.most_positions = std::min(decoder.most_positions, survey.probes().back().place().position + 1);
  decoder.most_tokens_in_step = copying.most_tokens_in_step;
  return decoder;
}

}  // namespace plumb::decoders
