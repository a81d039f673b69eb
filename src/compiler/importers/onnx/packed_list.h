#pragma once

#include "compiler/importers/onnx/binding.h"

namespace plumb::onnx {

/// A sequence whose length is known only at run time, as three vectors that a loop or a branch can carry.
struct PackedList {
  Expr elements;  ///< Those of all its tensors, in order.
  Expr extents;   ///< The shapes of all its tensors, in order.
  Expr sizes;     ///< How many elements each tensor has.
  int rank = -1;  ///< Of each tensor, or -1 if that is not known.

  /// From a sequence of any kind.
  static PackedList of(Builder& builder, const Binding& sequence);
  static PackedList of(Expr tensor);
  Binding binding() const;

  /// As a vector of one element.
  Expr length() const { return sizes.extent(0); }
  /// A negative position counts from the end.
  Expr at(Expr position) const;
  PackedList part(const Extent& start, const Extent& end) const;
  PackedList followed_by(const PackedList& other) const;
  Expr stacked() const;
  Expr concatenated(int64_t axis) const;

 private:
  /// [length, rank].
  Expr shapes() const;
};

/// The rank that the tensors of two lists share. Throws `Unsupported` if they differ.
int common_rank(int a, int b);

}  // namespace plumb::onnx
