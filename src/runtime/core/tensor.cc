#include "plumb/tensor.h"

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/core/memory.h"
#include "runtime/core/shape.h"

namespace plumb {

Tensor Tensor::uninitialized(DType dtype, Shape shape) {
  std::shared_ptr<std::byte> memory = allocate(checked_byte_size(dtype, shape));
  std::byte* data = memory.get();
  return borrow(dtype, std::move(shape), data, std::move(memory));
}

Tensor Tensor::zeros(DType dtype, Shape shape) {
  Tensor tensor = uninitialized(dtype, std::move(shape));
  std::fill_n(tensor.data_, tensor.byte_size(), std::byte{0});
  return tensor;
}

Tensor Tensor::borrow(DType dtype, Shape shape, void* data, std::shared_ptr<const void> owner) {
  Tensor tensor;
  tensor.size_ = static_cast<int64_t>(checked_byte_size(dtype, shape) / size_of(dtype));
  if (tensor.size_ > 0 && (data == nullptr || reinterpret_cast<uintptr_t>(data) % size_of(dtype) != 0)) {
    fail(ErrorCode::InvalidArgument, "the memory of a {}{} tensor is null or not aligned to its elements", dtype,
         shape);
  }
  tensor.dtype_ = dtype;
  tensor.shape_ = std::move(shape);
  tensor.data_ = static_cast<std::byte*>(data);
  tensor.owner_ = std::move(owner);
  return tensor;
}

Tensor Tensor::borrow_read_only(DType dtype, Shape shape, const void* data, std::shared_ptr<const void> owner) {
  Tensor tensor = borrow(dtype, std::move(shape), const_cast<void*>(data), std::move(owner));
  tensor.read_only_ = true;
  return tensor;
}

Tensor Tensor::from_bytes(DType dtype, Shape shape, std::span<const std::byte> bytes) {
  const size_t wanted = checked_byte_size(dtype, shape);
  if (bytes.size() != wanted) {
    fail(ErrorCode::InvalidArgument, "{}{} takes {} bytes, but {} were given", dtype, shape, wanted, bytes.size());
  }
  Tensor tensor = uninitialized(dtype, std::move(shape));
  std::copy(bytes.begin(), bytes.end(), tensor.data_);
  return tensor;
}

int64_t Tensor::dim(int64_t axis) const { return shape_[normalize_axis(axis, rank())]; }

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != size_) fail(ErrorCode::InvalidArgument, "cannot reshape {} to {}", *this, shape);
  Tensor result = borrow(dtype_, std::move(shape), data_, owner_);
  result.read_only_ = read_only_;
  return result;
}

Tensor Tensor::clone() const { return *this ? from_bytes(dtype_, shape_, {data_, byte_size()}) : Tensor(); }

void Tensor::expect_dtype(DType wanted) const {
  if (dtype_ != wanted) fail(ErrorCode::InvalidArgument, "the tensor is {}, not {}", *this, wanted);
}

}  // namespace plumb
