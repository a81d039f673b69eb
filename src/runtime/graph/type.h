#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plumb/tensor.h"
#include "runtime/core/shape.h"

namespace plumb {

/// What is known of a value before it is computed. Extents may be `unknown_dim`, and the rank may be unknown too.
/// Symbols live only in the Signature: exporters give one symbol to different sizes, so no rule may trust them.
struct Type {
  DType dtype = DType::Float32;
  std::optional<Shape> shape;

  static Type of(const Tensor& tensor) { return {tensor.dtype(), tensor.shape()}; }
  static Type of_rank(DType dtype, int rank) { return {dtype, Shape(rank, unknown_dim)}; }

  /// -1 if unknown.
  int rank() const { return shape ? static_cast<int>(shape->size()) : -1; }
  /// `unknown_dim` if the extent or the rank is unknown. A negative axis counts from the end.
  int64_t dim(int64_t axis) const { return shape ? (*shape)[normalize_axis(axis, rank())] : unknown_dim; }
  bool is_static() const { return shape && plumb::is_static(*shape); }

  bool operator==(const Type&) const = default;
};

using Types = std::vector<Type>;

/// "float32[?,3,224,224]", or "float32[...]" for an unknown rank.
std::string to_string(const Type& type);

}  // namespace plumb
