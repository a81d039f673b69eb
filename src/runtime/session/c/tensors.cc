#include "runtime/core/check.h"
#include "runtime/core/dtype.h"
#include "runtime/core/limits.h"
#include "runtime/core/shape.h"
#include "runtime/session/c/handles.h"

namespace plumb::c {
namespace {

static_assert(PLUMB_BOOL + 1 == dtype_count);

bool is_dtype(plumb_dtype number) { return number >= 0 && number < dtype_count; }

DType dtype_of(plumb_dtype number) {
  if (!is_dtype(number)) fail(ErrorCode::InvalidArgument, "{} is not a plumb_dtype", number);
  return static_cast<DType>(number);
}

template <class Data, class Borrow>
plumb_tensor borrowed(DType dtype, const Shape& shape, Data* data, size_t byte_size, Borrow borrow) {
  const size_t wanted = checked_byte_size(dtype, shape);
  if (byte_size != wanted) {
    fail(ErrorCode::InvalidArgument, "byte_size is {}, but {}{} takes {}", byte_size, dtype, shape, wanted);
  }
  return {borrow(dtype, shape, data, nullptr), true};
}

}  // namespace

NamedTensors named_tensors(std::span<const char* const> names, std::span<plumb_tensor* const> handles) {
  NamedTensors named;
  for (size_t i = 0; i < handles.size(); ++i) {
    if (handles[i] == nullptr) refuse_null(format("inputs[{}]", i));
    if (!named.emplace(non_null(names[i], "an entry of names"), handles[i]->tensor).second)
      fail(ErrorCode::InvalidArgument, "input '{}' is given twice", names[i]);
  }
  return named;
}

Shape shape_of(const int64_t* extents, size_t rank) {
  if (rank > limits::rank) fail(ErrorCode::LimitExceeded, "rank {} is past the limit of {}", rank, limits::rank);
  const std::span<const int64_t> given = array_of(extents, rank, "shape");
  for (const int64_t extent : given) {
    if (extent < 0) fail(ErrorCode::InvalidArgument, "the shape holds {}; give each free dimension a size", extent);
  }
  return {given.begin(), given.end()};
}

}  // namespace plumb::c

using namespace plumb::c;

const char* plumb_dtype_name(plumb_dtype dtype) { return is_dtype(dtype) ? name_of(dtype_of(dtype)).data() : nullptr; }

plumb_status plumb_tensor_create(plumb_dtype dtype, const int64_t* shape, size_t rank, plumb_tensor** tensor,
                                 plumb_error** error) {
  return make_handle(tensor, error,
                     [&] { return plumb_tensor{plumb::Tensor::zeros(dtype_of(dtype), shape_of(shape, rank))}; });
}

plumb_status plumb_tensor_borrow(plumb_dtype dtype, const int64_t* shape, size_t rank, void* data, size_t byte_size,
                                 plumb_tensor** tensor, plumb_error** error) {
  return make_handle(tensor, error, [&] {
    return borrowed(dtype_of(dtype), shape_of(shape, rank), data, byte_size, plumb::Tensor::borrow);
  });
}

plumb_status plumb_tensor_borrow_read_only(plumb_dtype dtype, const int64_t* shape, size_t rank, const void* data,
                                           size_t byte_size, plumb_tensor** tensor, plumb_error** error) {
  return make_handle(tensor, error, [&] {
    return borrowed(dtype_of(dtype), shape_of(shape, rank), data, byte_size, plumb::Tensor::borrow_read_only);
  });
}

plumb_dtype plumb_tensor_dtype(const plumb_tensor* tensor) {
  return tensor != nullptr ? static_cast<plumb_dtype>(tensor->tensor.dtype()) : -1;
}

size_t plumb_tensor_rank(const plumb_tensor* tensor) { return tensor != nullptr ? tensor->tensor.shape().size() : 0; }

const int64_t* plumb_tensor_shape(const plumb_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.shape().data() : nullptr;
}

size_t plumb_tensor_size(const plumb_tensor* tensor) {
  return tensor != nullptr ? static_cast<size_t>(tensor->tensor.size()) : 0;
}

size_t plumb_tensor_byte_size(const plumb_tensor* tensor) { return tensor != nullptr ? tensor->tensor.byte_size() : 0; }
void* plumb_tensor_data(plumb_tensor* tensor) { return tensor != nullptr ? tensor->tensor.bytes() : nullptr; }
void plumb_tensor_free(plumb_tensor* tensor) { delete tensor; }
