#include <algorithm>

#include "compiler/importers/onnx/element_type.h"
#include "compiler/importers/onnx/operator_table.h"
#include "compiler/importers/onnx/operators/sequence.h"
#include "compiler/importers/onnx/packed_list.h"
#include "compiler/importers/onnx/scope.h"

// Sequences and optionals are resolved here, and never reach the graph.
namespace plumb::onnx {
namespace {

using Kind = Binding::Kind;

Binding sequence(OnnxNode& node, size_t input) {
  Binding binding = node.binding(input);
  require(binding.is_sequence(), "input {} must be a sequence", input);
  return binding;
}

bool has_known_length(const Binding& sequence) {
  return sequence.kind == Kind::List || (sequence.kind == Kind::Pieces && sequence.values[1].known_size() > 0);
}

/// Whether the sequence at input 0 can be edited at import, at the position that an input gives.
bool is_edited_at_import(OnnxNode& node, size_t position) {
  return has_known_length(sequence(node, 0)) && (!node.has(position) || node.setting(position).is_constant());
}

PackedList packed(OnnxNode& node) { return PackedList::of(node.builder(), sequence(node, 0)); }

Expr piece(const Binding& pieces, Expr position) {
  const Expr offsets = pieces.values[1];
  const Expr start = offsets.slice(0, 0, -1).gather(0, position);
  if (pieces.drops_axis) return pieces.values[0].gather(pieces.axis, start);
  return pieces.values[0].slice(pieces.axis, start, offsets.slice(0, 1, INT64_MAX).gather(0, position));
}

Exprs elements(OnnxNode& node, size_t input) {
  const Binding binding = sequence(node, input);
  if (binding.kind == Kind::List) return binding.values;
  node.needs(has_known_length(binding), "the length of the sequence");
  const int64_t offsets = binding.values[1].known_size();
  node.scope().model().spend(4 * static_cast<size_t>(offsets));
  Exprs values;
  for (int64_t i = 0; i + 1 < offsets; ++i) values.push_back(piece(binding, node.ints({i}).as_scalar()));
  return values;
}

/// A position in a sequence of `size` elements, which may be at most `last`.
int64_t known_position(OnnxNode& node, size_t input, int64_t size, int64_t last) {
  if (!node.has(input)) {
    require(last >= 0, "the sequence is empty");
    return last;
  }
  const Ints known = node.setting(input).known_ints().value_or(Ints());
  node.needs(known.size() == 1, "the position in the sequence");
  require(-size <= known[0] && known[0] <= last, "position {} is outside a sequence of {}", known[0], size);
  return known[0] < 0 ? known[0] + size : known[0];
}

Results sequence_empty(OnnxNode& node) {
  Binding list = Binding::list({});
  list.empty_dtype = element_type(node.integer("dtype", 0)).dtype.value_or(DType::Float32);
  return list;
}

Results sequence_construct(OnnxNode& node) { return Binding::list(node.inputs()); }

Results sequence_insert(OnnxNode& node) {
  if (!is_edited_at_import(node, 2)) {
    const PackedList list = packed(node);
    const PackedList added = PackedList::of(node.input(1));
    if (!node.has(2)) return list.followed_by(added).binding();
    return list.part(0, node.input(2)).followed_by(added).followed_by(list.part(node.input(2), INT64_MAX)).binding();
  }
  Exprs values = elements(node, 0);
  values.insert(values.begin() + known_position(node, 2, std::ssize(values), std::ssize(values)), node.input(1));
  return Binding::list(values);
}

Results sequence_erase(OnnxNode& node) {
  if (!is_edited_at_import(node, 1)) {
    const PackedList list = packed(node);
    // Gather refuses a position that is outside the sequence.
    const Expr position = list.length().iota().gather(0, node.has(1) ? node.input(1) : node.ints({-1}));
    return list.part(0, position).followed_by(list.part(position + 1, INT64_MAX)).binding();
  }
  Exprs values = elements(node, 0);
  const auto erased = values.begin() + known_position(node, 1, std::ssize(values), std::ssize(values) - 1);
  Binding list = Binding::list({});
  list.empty_dtype = erased->dtype();
  values.erase(erased);
  list.values = std::move(values);
  return list;
}

Results sequence_at(OnnxNode& node) {
  const Binding binding = sequence(node, 0);
  const Expr position = node.input(1).as_scalar();
  if (binding.kind == Kind::Pieces) return piece(binding, position);
  if (!is_edited_at_import(node, 1)) {
    node.scope().model().spend(4 * binding.values.size());
    return packed(node).at(position);
  }
  const int64_t size = std::ssize(binding.values);
  return binding.values[known_position(node, 1, size, size - 1)];
}

Results sequence_length(OnnxNode& node) {
  const Binding binding = sequence(node, 0);
  if (binding.kind == Kind::List) return node.ints({std::ssize(binding.values)}).as_scalar();
  return (binding.kind == Kind::Pieces ? binding.values[1].extent(0) - 1 : packed(node).length()).as_scalar();
}

Results split_to_sequence(OnnxNode& node) {
  Binding pieces;
  pieces.kind = Kind::Pieces;
  pieces.axis = node.integer("axis", 0);
  pieces.drops_axis = !node.flag("keepdims", true) && !node.has(1);
  const Expr x = node.input(0);
  const Expr extent = x.extent(pieces.axis);
  const Expr sizes = node.has(1) ? node.shape_input(1).cast(DType::Int64) : extent.number(1);
  const Expr offsets = node.known_rank(sizes) == 0 ? minimum(((extent + sizes - 1) / sizes + 1).iota() * sizes, extent)
                                                   : sizes.apply(Cumulative{}, {sizes.number(0)}).pad(0, 1, 0);
  pieces.values = {x, offsets};
  return pieces;
}

Expr join_unknown_count(OnnxNode& node, const Binding& binding, int64_t axis, bool new_axis) {
  if (binding.kind == Kind::Packed || !binding.drops_axis || binding.axis != 0) {
    return new_axis ? move_first_axis(node, packed(node).stacked(), axis) : packed(node).concatenated(axis);
  }
  const Expr stacked = binding.values[0];
  if (new_axis) return move_first_axis(node, stacked, axis);
  const int at = normalize_axis(axis, node.known_rank(stacked) - 1);
  const Expr x = move_first_axis(node, stacked, at);
  return x.view({x.shape(0, at), x.extent(at) * x.extent(at + 1), x.shape(at + 2)});
}

Results concat_from_sequence(OnnxNode& node) {
  if (const Binding binding = sequence(node, 0); !has_known_length(binding))
    return join_unknown_count(node, binding, node.integer("axis"), node.flag("new_axis"));
  const Exprs values = elements(node, 0);
  node.scope().model().spend(values.size());
  return node.flag("new_axis") ? stack(values, node.integer("axis")) : concat(values, node.integer("axis"));
}

Results sequence_map(OnnxNode& node) {
  const GraphProto& body = node.graph("body");
  const size_t length = elements(node, 0).size();
  std::vector<Exprs> columns;
  for (size_t i = 0; i < node.input_count(); ++i) {
    columns.push_back(node.binding(i).kind == Kind::Tensor ? Exprs(length, node.input(i)) : elements(node, i));
    require(columns.back().size() == length, "its sequences differ in length");
  }
  Bindings results(body.outputs.size(), Binding::list({}));
  for (size_t element = 0; element < length; ++element) {
    Bindings inputs;
    for (const Exprs& column : columns) inputs.emplace_back(column[element]);
    const Bindings outputs = node.scope().lower_nested(body, inputs, nullptr, format("{}/", element));
    for (size_t i = 0; i < outputs.size(); ++i) results[i].values.push_back(as_tensor(outputs[i]));
  }
  return results;
}

Results optional(OnnxNode& node) {
  node.ignore("type");  // It describes what an empty optional does not hold.
  return node.binding(0);
}

Results optional_has_element(OnnxNode& node) {
  return node.scalar(DType::Bool, node.binding(0).kind == Kind::Nothing ? 0 : 1);
}

Results optional_get_element(OnnxNode& node) {
  require(node.has(0), "the optional is empty");
  return node.binding(0);
}

constexpr SourceOperator operators[] = {
    {"ConcatFromSequence", 11, concat_from_sequence},
    {"Optional", 15, optional},
    {"OptionalGetElement", 15, optional_get_element},
    {"OptionalHasElement", 15, optional_has_element},
    {"SequenceAt", 11, sequence_at},
    {"SequenceConstruct", 11, sequence_construct},
    {"SequenceEmpty", 11, sequence_empty},
    {"SequenceErase", 11, sequence_erase},
    {"SequenceInsert", 11, sequence_insert},
    {"SequenceLength", 11, sequence_length},
    {"SequenceMap", 17, sequence_map},
    {"SplitToSequence", 11, split_to_sequence},
};

}  // namespace

Expr move_first_axis(OnnxNode& node, Expr x, int64_t to) {
  if (to == 0) return x;
  Ints permutation = identity_permutation(node.known_rank(x));
  const int place = normalize_axis(to, x.rank());
  std::rotate(permutation.begin(), permutation.begin() + 1, permutation.begin() + place + 1);
  return x.transpose(permutation);
}

Family sequence_operators() { return operators; }

}  // namespace plumb::onnx
