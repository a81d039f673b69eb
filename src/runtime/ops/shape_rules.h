#pragma once

#include <bitset>
#include <optional>
#include <string_view>

#include "runtime/core/check.h"
#include "runtime/core/limits.h"
#include "runtime/graph/op.h"

// What the shape rules share. Each check passes where too little is known to fail it, and for an input that is left
// out.
namespace plumb {

/// The first `required` inputs are there, and none past `most`.
void expect_inputs(const Operands& in, size_t required, size_t most);
void expect_dtype(const Operands& in, size_t i, DType dtype);
void expect_float(const Operands& in, size_t i);
/// Any type but bool.
void expect_number(const Operands& in, size_t i);
/// int32 or int64.
void expect_indices(const Operands& in, size_t i);
/// One element, at any rank.
void expect_single(const Operands& in, size_t i);
void expect_min_rank(const Operands& in, size_t i, int rank);
/// The input `fits` this type and shape.
void expect_type(const Operands& in, size_t i, DType dtype, const Shape& shape);
/// The input broadcasts to `shape` without widening it.
void expect_broadcasts_to(const Operands& in, size_t i, const std::optional<Shape>& shape);

/// The shape of an input that must have this rank.
Shape shape_of_rank(const Operands& in, size_t i, int rank);
/// The length of an input that lists a few integers, such as axes or extents; `unknown_dim` if it is not known.
int64_t list_length(const Operands& in, size_t i);
/// The extents that an input lists. They are unknown if only their number is known.
std::optional<Shape> listed_shape(const Operands& in, size_t i);
/// The element of an input that holds one integer, if it is known.
std::optional<int64_t> single_int(const Operands& in, size_t i);

inline bool extents_fit(int64_t a, int64_t b) { return a == b || a == unknown_dim || b == unknown_dim; }
/// Whether one tensor can have both types.
bool fits(const Type& a, const Type& b);
/// The better known of two extents that must be equal. `what` names them in the error.
int64_t same_extent(int64_t a, int64_t b, std::string_view what);
int64_t add_extents(int64_t a, int64_t b);
int64_t multiply_extents(int64_t a, int64_t b);
/// The number of elements in axes [begin, end), or `unknown_dim`.
int64_t extent_product(const Shape& shape, size_t begin, size_t end);
/// Unknown if either rank is.
std::optional<Shape> broadcast_if_ranked(const std::optional<Shape>& a, const std::optional<Shape>& b);

using AxisSet = std::bitset<limits::rank>;
AxisSet axis_set(const Ints& axes, int64_t rank);
/// As `axis_set`, but an axis that is listed twice is an error.
AxisSet distinct_axis_set(const Ints& axes, int64_t rank);

/// The result of a rule with one output.
Types one_output(DType dtype, std::optional<Shape> shape);
/// One output of which only the rank is known, or not even that if `rank` is negative.
Types one_output_of_rank(DType dtype, int64_t rank);

}  // namespace plumb
