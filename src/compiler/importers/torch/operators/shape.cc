#include <algorithm>

#include "compiler/importers/torch/operator_table.h"
#include "runtime/ops/indexing.h"
#include "runtime/ops/movement.h"

namespace plumb::torch {
namespace {

Expr reshaped(Call& call, const Extents& shape) {
  if (call.self_meta().sizes == call.result().sizes) return call.self();
  return call.shaped(call.self(), shape, &call.self_meta());
}

Results view(Call& call) { return reshaped(call, {call.extents(call.has("shape") ? "shape" : "size")}); }
Results view_as(Call& call) { return reshaped(call, {call.value("other").shape()}); }

Results view_bits(Call& call) {
  supported_if(size_of(call.dtype()) == size_of(call.self().dtype()), "both types must have the same width");
  return call.self().apply(Cast{call.dtype(), true});
}

Results flatten(Call& call) {
  const Expr x = call.self();
  const int first = call.axis("start_dim", 0);
  const int end = call.axis("end_dim", -1) + 1;
  return reshaped(call, {x.shape(0, first), product(x.shape(first, end)), x.shape(end)});
}

Results unflatten(Call& call) {
  const int axis = call.axis("dim");
  return reshaped(call, {call.self().shape(0, axis), call.extents("sizes"), call.self().shape(axis + 1)});
}

/// An axis of a symbolic size stays, as it did in the export.
Results squeeze(Call& call) {
  const TensorMeta& meta = call.self_meta();
  Ints axes = call.has("dim") ? call.integers("dim") : identity_permutation(meta.rank());
  std::erase_if(axes, [&](int64_t axis) {
    return meta.rank() == 0 || meta.sizes[normalize_axis(axis, meta.rank())].number != 1;
  });
  return call.self().squeeze(axes);
}

Results unsqueeze(Call& call) { return call.self().unsqueeze({call.integer("dim")}); }

Ints from_front(Ints axes, int rank) {
  for (int64_t& axis : axes) axis = normalize_axis(axis, rank);
  return axes;
}

Results permute_axes(Call& call) {
  return call.self().transpose(from_front(call.integers("dims"), call.self().rank()));
}

Expr swapped(Expr x, int64_t a, int64_t b) {
  if (x.rank() < 2) return x;
  Ints order = identity_permutation(x.rank());
  std::swap(order[normalize_axis(a, x.rank())], order[normalize_axis(b, x.rank())]);
  return x.transpose(order);
}

Results transpose(Call& call) { return swapped(call.self(), call.integer("dim0"), call.integer("dim1")); }
Results swapaxes(Call& call) { return swapped(call.self(), call.integer("axis0"), call.integer("axis1")); }
Results transpose_matrices(Call& call) { return swapped(call.self(), -1, -2); }
Results reverse_axes(Call& call) { return call.self().apply(Transpose{}); }

Results movedim(Call& call) {
  const Expr x = call.self();
  const Ints sources = from_front(call.integers("source"), x.rank());
  const Ints places = from_front(call.integers("destination"), x.rank());
  require(sources.size() == places.size(), "it moves {} axes to {} places", sources.size(), places.size());
  Ints order(x.rank(), -1);
  for (size_t i = 0; i < sources.size(); ++i) order[places[i]] = sources[i];
  int64_t next = 0;
  for (int64_t& axis : order) {
    while (std::count(sources.begin(), sources.end(), next) > 0) ++next;
    if (axis < 0) axis = next++;
  }
  return x.transpose(order);
}

Results expand(Call& call) {
  call.ignore({"implicit"});
  const Expr shape = call.has("other") ? call.value("other").shape() : call.extents("size");
  if (call.self_meta().sizes == call.result().sizes) return call.self();
  // A -1 keeps an axis, which a 1 does in broadcasting.
  return call.self().expand({shape.unary(UnaryKind::Abs)});
}

Results broadcast_tensors(Call& call) {
  Exprs tensors = call.values(call.get("tensors"));
  Expr whole = call.scalar(0);
  for (const Expr tensor : tensors) whole = whole.expand({tensor.shape()});
  for (Expr& tensor : tensors) tensor = tensor.expand({whole.shape()});
  return tensors;
}

Results meshgrid(Call& call) {
  Exprs lines = call.values(call.get("tensors"));
  const bool swaps = call.text("indexing") == "xy" && lines.size() > 1;
  if (swaps) std::swap(lines[0], lines[1]);
  Extents shape;
  for (const Expr line : lines) shape.emplace_back(line.as_vector().shape());
  for (int64_t i = 0; i < std::ssize(lines); ++i) {
    lines[i] = lines[i].as_vector().with_trailing_axes(std::ssize(lines) - 1 - i).expand(shape);
  }
  if (swaps) std::swap(lines[0], lines[1]);
  return lines;
}

bool has_same_layout(const TensorMeta& a, const TensorMeta& b) {
  if (a.sizes != b.sizes || a.offset != b.offset) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.sizes[axis].number != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

/// The axes, from the one with the longest stride.
Ints axes_by_stride(const TensorMeta& meta) {
  Ints order = identity_permutation(meta.rank());
  std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) { return meta.strides[a] > meta.strides[b]; });
  return order;
}

bool fills_memory(const TensorMeta& meta) {
  const Ints order = axes_by_stride(meta);
  TensorMeta packed = meta;
  packed.offset = 0;
  packed.strides = permute(contiguous_strides(permute(meta.example_sizes, order)), inverse_permutation(order));
  return has_same_layout(meta, packed);
}

Ints memory_order(const TensorMeta& meta) {
  supported_if(fills_memory(meta), "its input must fill its memory; clone it first");
  return axes_by_stride(meta);
}

/// The tensor that `view` is a view of, through any number of steps.
const Argument& owner_of(const Scope& scope, const Argument& view) {
  const Argument* tensor = &view;
  while (const FxNode* node = scope.producer(*tensor)) {
    const FoundOperator found = find_operator(node->target);
    if (found.entry == nullptr || found.copies || node->inputs.empty()) break;
    const Argument& parent = node->inputs[0].second;
    const TensorMeta& meta = scope.meta(tensor->text);
    if (parent.kind != Argument::Kind::Tensor || scope.meta(parent.text).dtype != meta.dtype) break;
    const Memory memory = found.entry->memory;
    // A copy would fill its memory.
    const bool shares = found.in_place || memory == Memory::View || memory == Memory::Same ||
                        (memory != Memory::Own && !fills_memory(meta));
    if (!shares) break;
    tensor = &parent;
  }
  return *tensor;
}

Expr strided_positions(Call& call, int64_t own_offset = 0) {
  const Expr sizes = call.extents("size");
  const Expr strides = call.extents("stride");
  Expr positions = call.extent("storage_offset", own_offset).as_scalar();
  for (int64_t axis = 0; axis < sizes.dim(0); ++axis) {
    positions = positions.unsqueeze({-1}) + sizes.at(0, axis).iota() * strides.at(0, axis);
  }
  return positions;
}

Results as_strided(Call& call) {
  call.ignore({"size", "stride", "storage_offset"});
  const TensorMeta& own = call.self_meta();
  if (has_same_layout(own, call.result())) return call.self();
  Scope& scope = call.scope();
  // For a write, the scope asks where the view lies in its parent, and gives positions in the parent's place.
  const bool is_write = call.self().id() != scope.value(call.positional(0)).id();
  const Argument& owner = is_write ? call.positional(0) : owner_of(scope, call.positional(0));
  const TensorMeta& whole = scope.meta(owner.text);
  supported_if(call.has("storage_offset") || fills_memory(own) || whole.type().is_static(),
               "a view of a tensor with free dimensions needs a storage_offset; clone it first");
  const Expr memory = (is_write ? call.self() : scope.value(owner)).transpose(memory_order(whole)).as_vector();
  return memory.gather(0, strided_positions(call, own.offset));
}

Results as_strided_scatter(Call& call) {
  const Ints order = memory_order(call.self_meta());
  const Expr x = call.self().transpose(order);
  const Expr memory =
      x.as_vector().apply(ScatterElements{}, {strided_positions(call).as_vector(), call.operand("src").as_vector()});
  return memory.view({x.shape()}).transpose(inverse_permutation(order));
}

Results ravel(Call& call) { return call.self().as_vector(); }

template <int rank>
Results at_least(Call& call) {
  Expr x = call.self();
  while (x.rank() < rank) x = x.unsqueeze({x.rank() == 2 ? 2 : 0});
  return x;
}

constexpr SourceOperator operators[] = {
    {"aten._unsafe_view", view, Memory::View},
    {"aten.as_strided", as_strided, Memory::View},
    {"aten.as_strided_scatter", as_strided_scatter},
    {"aten.atleast_1d", at_least<1>, Memory::View},
    {"aten.atleast_2d", at_least<2>, Memory::View},
    {"aten.atleast_3d", at_least<3>, Memory::View},
    {"aten.broadcast_tensors", broadcast_tensors},
    {"aten.broadcast_to", expand, Memory::View},
    {"aten.expand", expand, Memory::View},
    {"aten.expand_as", expand, Memory::View},
    {"aten.flatten", flatten, Memory::ViewIfPossible},
    {"aten.mT", transpose_matrices, Memory::View},
    {"aten.meshgrid", meshgrid},
    {"aten.moveaxis", movedim, Memory::View},
    {"aten.movedim", movedim, Memory::View},
    {"aten.numpy_T", reverse_axes, Memory::View},
    {"aten.permute", permute_axes, Memory::View},
    {"aten.ravel", ravel, Memory::ViewIfPossible},
    {"aten.reshape", view, Memory::ViewIfPossible},
    {"aten.reshape_as", view_as, Memory::ViewIfPossible},
    {"aten.squeeze", squeeze, Memory::View},
    {"aten.swapaxes", swapaxes, Memory::View},
    {"aten.swapdims", transpose, Memory::View},
    {"aten.t", transpose_matrices, Memory::View},
    {"aten.transpose", transpose, Memory::View},
    {"aten.unflatten", unflatten, Memory::View},
    {"aten.unsqueeze", unsqueeze, Memory::View},
    {"aten.view", view, Memory::View},
    {"aten.view.dtype", view_bits, Memory::View},
    {"aten.view_as", view_as, Memory::View},
};

}  // namespace

Family shape_operators() { return operators; }

}  // namespace plumb::torch
