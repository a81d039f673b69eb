#pragma once

#include "compiler/importers/torch/scope.h"

namespace plumb::torch {

/// One node, as its lowering sees it. Arguments go by the names in the operator's schema, and None counts as absent.
/// An argument that the lowering never asks for makes the node unsupported, since it might change the numbers.
class Call {
 public:
  /// With `self`, that stands in for the first argument.
  Call(Scope& scope, const FxNode& node, Expr self = {});

  Scope& scope() const { return scope_; }
  const FxNode& node() const { return node_; }
  Builder& builder() const { return scope_.builder(); }

  /// Null if it is absent.
  const Argument* find(std::string_view key);
  const Argument& get(std::string_view key);
  bool has(std::string_view key) { return find(key) != nullptr; }
  void ignore(std::initializer_list<std::string_view> keys);
  /// For operators without a schema.
  const Argument& positional(size_t i);

  /// The first argument, whatever its name.
  Expr self();
  const TensorMeta& self_meta() { return scope_.meta(positional(0).text); }
  /// A tensor, a symbol or a number.
  Expr value(std::string_view key) { return scope_.value(get(key)); }
  /// As `value`, in the type of the result.
  Expr operand(std::string_view key) { return value(key).cast(dtype()); }
  /// As `operand`, but left out if it is absent.
  Expr optional(std::string_view key) { return has(key) ? operand(key) : Expr(); }
  /// An item that is None is left out.
  Exprs values(const Argument& list);

  // These must be known before the run.
  int64_t integer(std::string_view key, std::optional<int64_t> fallback = {});
  double real(std::string_view key, std::optional<double> fallback = {});
  bool flag(std::string_view key, bool fallback = false) { return integer(key, fallback) != 0; }
  std::string_view text(std::string_view key, std::string_view fallback = "");
  /// A single number counts as a list.
  Ints integers(std::string_view key);
  /// With an entry for each of `count` axes; one entry serves them all.
  Ints per_axis(std::string_view key, int count, std::optional<int64_t> fallback = {});
  /// An axis of the first argument, counted from the front.
  int axis(std::string_view key, std::optional<int64_t> fallback = {});

  /// An integer or a list of them, which the graph may compute, as an int64 vector.
  Expr extents(std::string_view key);
  Expr extent(std::string_view key, int64_t fallback) { return has(key) ? extents(key) : ints({fallback}); }
  Expr ints(const Ints& values) const { return {builder(), builder().ints(values)}; }
  Expr scalar(double value) const { return {builder(), builder().scalar(dtype(), value)}; }

  const TensorMeta& result(size_t i = 0) const;
  DType dtype() const { return result().type().dtype; }
  bool wants(size_t i) const { return i < node_.outputs.size() && scope_.is_used(node_.outputs[i].text); }
  /// `x` in the shape of the result, which is `shape`. Where the record allows, the shape is a constant instead.
  /// With `from`, the record of `x`, more shapes can be.
  Expr shaped(Expr x, const Extents& shape, const TensorMeta* from = nullptr) const;

  void check_all_read() const;

 private:
  int64_t known_integer(std::string_view key, const Argument& argument);

  Scope& scope_;
  const FxNode& node_;
  Expr self_;
  std::vector<bool> read_;
};

/// Throws `Unsupported` with `reason` unless `holds`.
void supported_if(bool holds, std::string_view reason);
/// The extent of an axis, for a lowering that needs it before the run.
int64_t fixed_extent(Expr x, int64_t axis);

}  // namespace plumb::torch
