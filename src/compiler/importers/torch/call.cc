#include "compiler/importers/torch/call.h"

#include <algorithm>
#include <array>

namespace plumb::torch {

using Kind = Argument::Kind;

Call::Call(Scope& scope, const FxNode& node, Expr self)
    : scope_(scope), node_(node), self_(self), read_(node.inputs.size()) {}

const Argument* Call::find(std::string_view key) {
  for (size_t i = 0; i < read_.size(); ++i) read_[i] = read_[i] || node_.inputs[i].first == key;
  return node_.input(key);
}

const Argument& Call::get(std::string_view key) {
  const Argument* argument = find(key);
  if (argument == nullptr) fail(ErrorCode::Unsupported, "it is not supported without the argument '{}'", key);
  return *argument;
}

void Call::ignore(std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) find(key);
}

const Argument& Call::positional(size_t i) {
  require(i < read_.size(), "it needs at least {} arguments", i + 1);
  read_[i] = true;
  return node_.inputs[i].second;
}

Expr Call::self() {
  const Argument& first = positional(0);
  require(first.kind != Kind::None, "its first argument is None");
  return self_ ? self_ : scope_.value(first);
}

Exprs Call::values(const Argument& list) {
  require(list.kind == Kind::List, "a list is expected");
  Exprs items;
  for (const Argument& item : list.items) items.push_back(scope_.value(item));
  return items;
}

int64_t Call::known_integer(std::string_view key, const Argument& argument) {
  if (argument.kind == Kind::Int || argument.kind == Kind::Bool) return argument.integer;
  const std::optional<Ints> known = scope_.value(argument).known_ints();
  if (!known || known->size() != 1) fail(ErrorCode::Unsupported, "'{}' must be a constant integer", key);
  return known->front();
}

int64_t Call::integer(std::string_view key, std::optional<int64_t> fallback) {
  return fallback && !has(key) ? *fallback : known_integer(key, get(key));
}

double Call::real(std::string_view key, std::optional<double> fallback) {
  if (fallback && !has(key)) return *fallback;
  const std::optional<double> known = value(key).known_scalar();
  if (!known) fail(ErrorCode::Unsupported, "'{}' must be a constant number", key);
  return *known;
}

std::string_view Call::text(std::string_view key, std::string_view fallback) {
  return has(key) ? std::string_view(get(key).text) : fallback;
}

Ints Call::integers(std::string_view key) {
  if (!has(key)) return {};
  const Argument& argument = get(key);
  if (argument.kind != Kind::List) return {known_integer(key, argument)};
  Ints numbers;
  for (const Argument& item : argument.items) numbers.push_back(known_integer(key, item));
  return numbers;
}

Ints Call::per_axis(std::string_view key, int count, std::optional<int64_t> fallback) {
  Ints numbers = integers(key);
  if (numbers.empty() && fallback) numbers = {*fallback};
  if (numbers.size() == 1 && count > 0) numbers.resize(count, numbers[0]);
  require(std::ssize(numbers) == count, "'{}' has {} values for {} axes", key, numbers.size(), count);
  return numbers;
}

int Call::axis(std::string_view key, std::optional<int64_t> fallback) {
  // PyTorch lets a tensor of rank 0 pass for a vector here.
  return normalize_axis(integer(key, fallback), std::max(self().rank(), 1));
}

Expr Call::extents(std::string_view key) {
  const Argument& argument = get(key);
  Extents parts;
  for (const Argument& item : argument.kind == Kind::List ? std::span(argument.items) : std::span(&argument, 1)) {
    parts.push_back(item.kind == Kind::Int ? Extent(item.integer) : Extent(scope_.value(item)));
  }
  return join(builder(), parts);
}

const TensorMeta& Call::result(size_t i) const {
  require(i < node_.outputs.size(), "it lacks its output {}", i);
  return scope_.meta(node_.outputs[i].text);
}

Expr Call::shaped(Expr x, const Extents& shape, const TensorMeta* from) const {
  const TensorMeta& to = result();
  Ints known;
  for (int axis = 0; axis < to.rank(); ++axis) {
    const Size& size = to.sizes[axis];
    const bool is_kept = size.number < 0 && from != nullptr && axis < from->rank() && from->sizes[axis] == size;
    // A size that depends on the data may be 0, and then a -1 could be anything.
    if (size.number == 0 || size.formula.find("Symbol('u") != std::string::npos) return x.view(shape);
    known.push_back(is_kept ? 0 : size.number);
  }
  return std::count(known.begin(), known.end(), -1) > 1 ? x.view(shape) : x.reshape(known);
}

void Call::check_all_read() const {
  // Every result is cast to its recorded type, and the rest concern PyTorch's memory and kernels.
  constexpr auto harmless = std::to_array<std::string_view>(
      {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking", "cudnn_enable", "cudnn_enabled"});
  for (size_t i = 0; i < read_.size(); ++i) {
    const auto& [key, argument] = node_.inputs[i];
    if (read_[i] || argument.kind == Kind::None || std::count(harmless.begin(), harmless.end(), key) > 0) continue;
    fail(ErrorCode::Unsupported, "its argument '{}' is not supported", key);
  }
}

void supported_if(bool holds, std::string_view reason) {
  if (!holds) fail(ErrorCode::Unsupported, "{}", reason);
}

int64_t fixed_extent(Expr x, int64_t axis) {
  if (x.dim(axis) < 0) fail(ErrorCode::Unsupported, "axis {} of {} must have a fixed size", axis, x.type());
  return x.dim(axis);
}

}  // namespace plumb::torch
