#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "plumb/export.h"

namespace plumb {

/// The numbers are stored in `.plumb` files and never change.
enum class DType : uint8_t {
  Float32 = 0,
  Float16 = 1,
  BFloat16 = 2,
  Float64 = 3,
  Int8 = 4,
  Int16 = 5,
  Int32 = 6,
  Int64 = 7,
  UInt8 = 8,
  UInt16 = 9,
  UInt32 = 10,
  UInt64 = 11,
  Bool = 12,
};

/// Bytes per element.
PLUMB_API size_t size_of(DType dtype);
/// NumPy's name, such as "float32".
PLUMB_API std::string_view name_of(DType dtype);

/// The DType of a C++ element type: `DTypeOf<float>::value`.
template <class T>
struct DTypeOf;
template <class T>
struct DTypeOf<const T> : DTypeOf<T> {};
// clang-format off
template <> struct DTypeOf<float> { static constexpr DType value = DType::Float32; };
template <> struct DTypeOf<double> { static constexpr DType value = DType::Float64; };
template <> struct DTypeOf<int8_t> { static constexpr DType value = DType::Int8; };
template <> struct DTypeOf<int16_t> { static constexpr DType value = DType::Int16; };
template <> struct DTypeOf<int32_t> { static constexpr DType value = DType::Int32; };
template <> struct DTypeOf<int64_t> { static constexpr DType value = DType::Int64; };
template <> struct DTypeOf<uint8_t> { static constexpr DType value = DType::UInt8; };
template <> struct DTypeOf<uint16_t> { static constexpr DType value = DType::UInt16; };
template <> struct DTypeOf<uint32_t> { static constexpr DType value = DType::UInt32; };
template <> struct DTypeOf<uint64_t> { static constexpr DType value = DType::UInt64; };
template <> struct DTypeOf<bool> { static constexpr DType value = DType::Bool; };
// clang-format on

using Shape = std::vector<int64_t>;

/// A dense array, row-major in the order of its shape. Copies share the elements; `clone` makes new ones.
class PLUMB_API Tensor {
 public:
  /// No tensor at all, as for an input that is left out.
  Tensor() = default;

  static Tensor uninitialized(DType dtype, Shape shape);
  static Tensor zeros(DType dtype, Shape shape);
  /// Uses the caller's memory without a copy. It must outlive the tensor, unless `owner` keeps it alive.
  static Tensor borrow(DType dtype, Shape shape, void* data, std::shared_ptr<const void> owner = nullptr);
  /// `borrow`, for memory that must not change. No run writes into it, and neither may the caller through `bytes`.
  static Tensor borrow_read_only(DType dtype, Shape shape, const void* data,
                                 std::shared_ptr<const void> owner = nullptr);
  /// Copies `bytes`, whose size must fit the type and shape.
  static Tensor from_bytes(DType dtype, Shape shape, std::span<const std::byte> bytes);

  template <class T>
  static Tensor from(Shape shape, const std::vector<T>& values) {
    return from_bytes(DTypeOf<T>::value, std::move(shape), std::as_bytes(std::span(values)));
  }
  template <class T>
  static Tensor scalar(T value) {
    return from_bytes(DTypeOf<T>::value, {}, std::as_bytes(std::span(&value, 1)));
  }

  explicit operator bool() const { return size_ >= 0; }
  bool is_read_only() const { return read_only_; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  /// The extent of an axis; a negative one counts from the end.
  int64_t dim(int64_t axis) const;
  /// The number of elements.
  int64_t size() const { return size_ < 0 ? 0 : size_; }
  size_t byte_size() const { return static_cast<size_t>(size()) * size_of(dtype_); }

  std::byte* bytes() { return data_; }
  const std::byte* bytes() const { return data_; }

  /// The elements. Throws unless `T` is the tensor's type.
  template <class T>
  std::span<T> values() {
    expect_dtype(DTypeOf<T>::value);
    return {reinterpret_cast<T*>(data_), static_cast<size_t>(size())};
  }
  template <class T>
  std::span<const T> values() const {
    expect_dtype(DTypeOf<T>::value);
    return {reinterpret_cast<const T*>(data_), static_cast<size_t>(size())};
  }

  /// The same elements, shared, under another shape of equal size.
  Tensor reshaped(Shape shape) const;
  Tensor clone() const;

 private:
  void expect_dtype(DType wanted) const;

  DType dtype_ = DType::Float32;
  bool read_only_ = false;
  Shape shape_;
  int64_t size_ = -1;
  std::byte* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

}  // namespace plumb
