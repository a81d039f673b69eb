#include "runtime/core/convert.h"

#include <cmath>
#include <limits>

#include "runtime/core/dtype.h"

namespace plumb {
namespace {

/// Defined for every value, which a plain cast is not.
template <class To>
To truncate(double value) {
  constexpr double limit = 0x1p63;
  if (std::abs(value) < limit) return static_cast<To>(static_cast<int64_t>(value));
  if (std::isnan(value)) return 0;
  if (std::is_same_v<To, uint64_t> && value > 0 && value < 2 * limit) {
    return static_cast<To>(static_cast<uint64_t>(value));
  }
  return value > 0 ? std::numeric_limits<To>::max() : std::numeric_limits<To>::min();
}

template <class To, class From>
To convert_one(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_class_v<From>) {
    return convert_one<To>(static_cast<float>(value));
  } else if constexpr (std::is_class_v<To>) {
    return To(static_cast<double>(value));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return truncate<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
std::vector<T> to_vector(const Tensor& tensor) {
  std::vector<T> values(tensor.size());
  convert_elements(tensor.dtype(), tensor.bytes(), DTypeOf<T>::value, values.data(), tensor.size());
  return values;
}

}  // namespace

void convert_elements(DType from, const void* source, DType to, void* destination, int64_t count) noexcept {
  with_element_type(from, [&]<class From>(From) {
    with_element_type(to, [&]<class To>(To) {
      // A file may hold any byte where a bool belongs.
      using Stored = std::conditional_t<std::is_same_v<From, bool>, uint8_t, From>;
      const auto* in = static_cast<const Stored*>(source);
      auto* out = static_cast<To*>(destination);
      for (int64_t i = 0; i < count; ++i) out[i] = convert_one<To>(static_cast<From>(in[i]));
    });
  });
}

Tensor convert(const Tensor& tensor, DType to) {
  if (tensor.dtype() == to) return tensor;
  Tensor result = Tensor::uninitialized(to, tensor.shape());
  convert_elements(tensor.dtype(), tensor.bytes(), to, result.bytes(), tensor.size());
  return result;
}

std::vector<double> to_doubles(const Tensor& tensor) { return to_vector<double>(tensor); }
std::vector<int64_t> to_ints(const Tensor& tensor) { return to_vector<int64_t>(tensor); }

}  // namespace plumb
