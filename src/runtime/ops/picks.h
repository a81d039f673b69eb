#pragma once

#include <span>

#include "runtime/core/check.h"
#include "runtime/ops/compute_types.h"
#include "runtime/ops/indexing.h"

// How gathers and scatters read their indices, for the reference kernels and for backends that run on the host.
namespace plumb {

inline int64_t wrap_index(int64_t index, int64_t extent) {
  if (index < -extent || index >= extent) {
    fail(ErrorCode::InvalidArgument, "index {} is out of range for an axis of extent {}", index, extent);
  }
  return index < 0 ? index + extent : index;
}

/// Where indices point in dense data: `count` slices of `length` adjacent elements.
class Picks {
 public:
  /// As for GatherElements and ScatterElements.
  static Picks elements(const Shape& data, const Shape& indices, int64_t axis);
  /// As for GatherND and ScatterND.
  static Picks slices(const Shape& data, const Shape& indices, int64_t batch_dims);

  int64_t count() const { return count_; }
  int64_t length() const { return length_; }

  /// Replaces the indices by the position of each slice's first element; `indices` has room for either list. Throws
  /// for an index out of range, and otherwise allocates nothing.
  void locate(int64_t* indices) const { by_tuples_ ? locate_slices(indices) : locate_elements(indices); }

 private:
  void locate_elements(int64_t* indices) const;
  void locate_slices(int64_t* indices) const;

  Shape data_;
  Shape indices_;
  Ints strides_;
  bool by_tuples_ = false;
  int64_t axis_ = 0;  ///< The first that the indices address.
  int64_t count_ = 0;
  int64_t length_ = 1;
};

template <class T>
T updated(ScatterMode mode, T old, T value) {
  switch (mode) {
    case ScatterMode::Add: return wrapping_add(old, value);
    case ScatterMode::Mul: return wrapping_mul(old, value);
    case ScatterMode::Max: return max_or_nan(old, value);
    case ScatterMode::Min: return min_or_nan(old, value);
    case ScatterMode::Replace: break;
  }
  return value;
}

/// Applies the slices of `updates`, in order, at the located `offsets` of `data`.
template <class T>
void update_slices(ScatterMode mode, std::span<const int64_t> offsets, int64_t length, const T* updates, T* data) {
  for (const int64_t offset : offsets) {
    for (int64_t i = offset; i < offset + length; ++i) data[i] = updated(mode, data[i], *updates++);
  }
}

}  // namespace plumb
