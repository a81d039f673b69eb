#pragma once

#include <cstdint>
#include <vector>

#include "plumb/tensor.h"

namespace plumb {

/// Axes, permutations, strides and other short lists of integers.
using Ints = std::vector<int64_t>;

/// Stands in a Shape for an extent that is not known yet.
constexpr int64_t unknown_dim = -1;

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t multiple) { return ceil_div(value, multiple) * multiple; }

/// Arithmetic on sizes that come from a model: overflow is an error.
int64_t checked_add(int64_t a, int64_t b);
int64_t checked_mul(int64_t a, int64_t b);

bool is_static(const Shape& shape);
/// The product of the extents, or `unknown_dim` if it depends on an unknown one.
int64_t element_count(const Shape& shape);
/// The bytes of a tensor. Throws for a negative extent and past the limits on rank and memory.
size_t checked_byte_size(DType dtype, const Shape& shape);
/// Row-major strides, in elements.
Ints contiguous_strides(const Shape& shape);

/// Maps an axis in [-rank, rank) to [0, rank), and throws for any other.
int normalize_axis(int64_t axis, int64_t rank);
/// NumPy's broadcasting, with unknown extents allowed. Throws if the shapes cannot fit.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// result[i] = values[permutation[i]], as Transpose does to a shape.
Ints permute(const Ints& values, const Ints& permutation);
Ints inverse_permutation(const Ints& permutation);
Ints identity_permutation(int rank);
bool is_permutation(const Ints& values);

}  // namespace plumb
