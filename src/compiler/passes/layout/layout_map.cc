#include "compiler/passes/layout/layout_map.h"

#include <algorithm>

#include "compiler/passes/static_reshape.h"

namespace plumb::passes {
namespace {

bool is_identity(const Ints& permutation) { return std::is_sorted(permutation.begin(), permutation.end()); }

bool moves_only_ones(const Shape& shape, Ints permutation) {
  std::erase_if(permutation, [&](int64_t axis) { return shape[axis] == 1; });
  return is_identity(permutation);
}

}  // namespace

bool same_memory_order(const Shape& shape, const Ints& pending, const Ints& other) {
  return moves_only_ones(permute(shape, inverse_permutation(pending)), permute(pending, inverse_permutation(other)));
}

void LayoutMap::set(ValueId from, Placed placed) {
  if (is_identity(placed.pending)) placed = {placed.value};
  for (SourceTensor source : from_.value(from).sources) {
    if (!placed.pending.empty()) {
      source.permutation = source.permutation.empty() ? placed.pending : permute(placed.pending, source.permutation);
      if (is_identity(source.permutation)) source.permutation.clear();
    }
    to_.graph().add_source(placed.value, std::move(source));
  }
  placed_[from] = std::move(placed);
}

const Placed& LayoutMap::get(ValueId from) {
  if (placed_[from].value == no_value) set(from, {to_.graph().add_constant(from_.value(from).constant)});
  return placed_[from];
}

ValueId LayoutMap::under(ValueId from, const Ints& pending) {
  const Placed& placed = get(from);
  const int rank = static_cast<int>(pending.size());
  const int own_rank = placed.pending.empty() ? to_.graph().type(placed.value).rank() : std::ssize(placed.pending);
  const int added = own_rank < 0 ? 0 : rank - own_rank;
  Ints current = identity_permutation(rank);
  for (size_t axis = 0; axis < placed.pending.size(); ++axis) current[added + axis] = added + placed.pending[axis];
  const Ints permutation = permute(current, inverse_permutation(pending));
  if (added == 0 && is_identity(permutation)) return placed.value;

  const auto [entry, is_new] = transposed_.try_emplace({placed.value, permutation});
  if (is_new) {
    const Origin consumer = to_.origin();
    to_.set_origin(placed.transpose == no_node ? Origin() : from_.node(placed.transpose).origin);
    entry->second = add_transpose(added == 0 ? placed.value : to_.unsqueeze(placed.value, identity_permutation(added)),
                                  permutation);
    to_.set_origin(consumer);
  }
  return entry->second;
}

ValueId LayoutMap::add_transpose(ValueId value, const Ints& permutation) {
  const Type type = to_.type(value);
  if (!type.shape || !is_reshape_target(*type.shape) || !moves_only_ones(*type.shape, permutation)) {
    return to_.transpose(value, permutation);
  }
  const Shape target = permute(*type.shape, permutation);
  return target == *type.shape ? value : to_.reshape(value, target);
}

ValueId LayoutMap::plain(ValueId from) {
  if (from == no_value) return no_value;
  const Placed& placed = get(from);
  return placed.pending.empty() ? placed.value : under(from, identity_permutation(std::ssize(placed.pending)));
}

ValueIds LayoutMap::plain(const ValueIds& from) {
  ValueIds values;
  for (const ValueId value : from) values.push_back(plain(value));
  return values;
}

}  // namespace plumb::passes
