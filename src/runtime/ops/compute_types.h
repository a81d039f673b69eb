#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"

// Reference kernels compute in one of three compute types, and round or wrap once, when they store the result.
namespace plumb {

/// Calls `function(T{})` with the compute type that holds every value of `dtype`: double, int64_t or uint64_t.
template <class Function>
void with_compute_type(DType dtype, const Function& function) {
  if (is_float(dtype)) {
    function(double{});
  } else if (dtype == DType::UInt64) {
    function(uint64_t{});
  } else {
    function(int64_t{});
  }
}

/// As `with_compute_type` for kernels that only add and multiply, where uint64_t serves every integer type.
template <class Function>
void with_sum_type(DType dtype, const Function& function) {
  if (is_float(dtype)) {
    function(double{});
  } else {
    function(uint64_t{});
  }
}

/// A tensor's elements as `T`, to read. They are shared if the tensor already has that type.
template <class T>
class ComputeValues {
 public:
  explicit ComputeValues(const Tensor& tensor) : tensor_(convert(tensor, DTypeOf<T>::value)) {}

  const T* data() const { return reinterpret_cast<const T*>(tensor_.bytes()); }
  T operator[](int64_t i) const { return data()[i]; }

 private:
  Tensor tensor_;
};

/// A new tensor of `T`, to write. It starts as zeros, or as a converted copy.
template <class T>
class ComputeBuffer {
 public:
  explicit ComputeBuffer(Shape shape) : tensor_(Tensor::zeros(DTypeOf<T>::value, std::move(shape))) {}
  explicit ComputeBuffer(const Tensor& source)
      : tensor_(source.dtype() == DTypeOf<T>::value ? source.clone() : convert(source, DTypeOf<T>::value)) {}

  T* data() { return reinterpret_cast<T*>(tensor_.bytes()); }
  T& operator[](int64_t i) { return data()[i]; }
  const Tensor& tensor() const { return tensor_; }

 private:
  Tensor tensor_;
};

/// Fills `out` with the equally many elements of `result`, converted.
inline void store_result(const Tensor& result, Tensor& out) {
  convert_elements(result.dtype(), result.bytes(), out.dtype(), out.bytes(), out.size());
}

/// Converts elements [first, first + count) of a tensor.
template <class T>
void load_elements(const Tensor& tensor, int64_t first, int64_t count, T* values) {
  convert_elements(tensor.dtype(), tensor.bytes() + first * size_of(tensor.dtype()), DTypeOf<T>::value, values, count);
}

template <class T>
void store_elements(const T* values, int64_t first, int64_t count, Tensor& tensor) {
  convert_elements(DTypeOf<T>::value, values, tensor.dtype(), tensor.bytes() + first * size_of(tensor.dtype()), count);
}

/// The type in which arithmetic on `T` wraps rather than overflows.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <class T>
T wrapping_add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
T wrapping_sub(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <class T>
T wrapping_mul(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <class T>
bool is_negative(T value) {
  return value < T{};
}

template <class T>
bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::isnan(value);
  return false;
}

template <class T>
T wrapping_abs(T value) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(value);
  return is_negative(value) ? wrapping_sub(T{}, value) : value;
}

template <class T>
T max_or_nan(T a, T b) {
  return b > a || is_nan(b) ? b : a;
}

template <class T>
T min_or_nan(T a, T b) {
  return b < a || is_nan(b) ? b : a;
}

/// The largest value of `dtype`, which for a float is infinity.
template <class T>
T highest_value(DType dtype) {
  if constexpr (std::is_floating_point_v<T>) {
    if (is_float(dtype)) return std::numeric_limits<T>::infinity();
  }
  if (dtype == DType::Bool) return 1;
  return static_cast<T>(UINT64_MAX >> (64 - 8 * size_of(dtype) + (is_unsigned(dtype) ? 0 : 1)));
}

template <class T>
T lowest_value(DType dtype) {
  return dtype == DType::Bool || is_unsigned(dtype) ? T{} : wrapping_sub(static_cast<T>(-1), highest_value<T>(dtype));
}

/// `value` toward zero and within the range of the integer type `dtype`. NaN gives the lowest value.
template <class T>
T saturate_to(DType dtype, double value) {
  const T lowest = lowest_value<T>(dtype);
  const T highest = highest_value<T>(dtype);
  if (value >= static_cast<double>(highest)) return highest;
  return value > static_cast<double>(lowest) ? static_cast<T>(value) : lowest;
}

/// The nearest value that the float type `dtype` holds.
inline double round_to(DType dtype, double value) {
  switch (dtype) {
    case DType::Float32: return static_cast<float>(value);
    case DType::Float16: return static_cast<float>(Half(value));
    case DType::BFloat16: return static_cast<float>(BFloat16(value));
    default: return value;
  }
}

}  // namespace plumb
