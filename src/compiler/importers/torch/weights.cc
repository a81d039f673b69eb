#include "compiler/importers/torch/weights.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/check.h"
#include "runtime/core/limits.h"

namespace plumb::torch {
namespace {

bool is_contiguous(const Shape& shape, const Ints& strides) {
  const Ints plain = contiguous_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] != plain[axis]) return false;
  }
  return true;
}

/// The elements that `meta` picks from `storage`, in row-major order.
Tensor strided_view(Tensor storage, const TensorMeta& meta, DType dtype) {
  const Shape& shape = meta.example_sizes;
  const auto width = static_cast<int64_t>(size_of(dtype));
  int64_t last = meta.offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    last = checked_add(last, checked_mul(shape[axis] - 1, meta.strides[axis]));
  }
  require(meta.offset >= 0 && is_static(meta.strides) && last < storage.size() / width,
          "its {} elements do not lie within the {} bytes that are stored; a model on the meta device has no weights",
          shape, storage.size());
  std::byte* first = storage.bytes() + meta.offset * width;
  if (is_contiguous(shape, meta.strides)) return Tensor::borrow(dtype, shape, first, std::make_shared<Tensor>(storage));
  Tensor packed = Tensor::uninitialized(dtype, shape);
  for (int64_t i = 0; i < packed.size(); ++i) {
    int64_t place = 0;
    for (int64_t axis = meta.rank() - 1, rest = i; axis >= 0; rest /= shape[axis--]) {
      place += rest % shape[axis] * meta.strides[axis];
    }
    std::memcpy(packed.bytes() + i * width, first + place * width, width);
  }
  return packed;
}

}  // namespace

Weights::Weights(const Archive& archive, const std::string& program) : archive_(archive) {
  for (const std::string_view kind : {"weights", "constants"}) {
    const Tensor table = archive.read(format("data/{}/{}_{}_config.json", kind, program, kind));
    for (auto& entry : parse_payloads({table.bytes(), table.byte_size()})) {
      entry.second.member = format("data/{}/{}", kind, entry.second.member);
      payloads_.insert(entry);
    }
  }
}

Tensor Weights::get(const std::string& path) {
  const auto found = payloads_.find(path);
  require(found != payloads_.end(), "the archive does not hold it");
  const Payload& payload = found->second;
  if (payload.is_pickled) {
    fail(ErrorCode::Unsupported,
         "it is a pickled object, such as a tensor subclass; save program.run_decompositions({{}}), which has plain "
         "tensors");
  }
  if (!payload.meta.dtype || !payload.meta.is_dense) {
    fail(ErrorCode::Unsupported, "complex128, float8 and sparse tensors are not supported");
  }
  const DType dtype = *payload.meta.dtype;
  const size_t bytes = checked_byte_size(dtype, payload.meta.example_sizes);
  if (bytes == 0) return Tensor::zeros(dtype, payload.meta.example_sizes);
  bytes_made_ += static_cast<int64_t>(bytes);
  if (bytes_made_ > limits::memory_bytes) {
    fail(ErrorCode::LimitExceeded, "the weights are past the limit of {} GiB", limits::memory_bytes >> 30);
  }
  Tensor& storage = storages_[payload.member];
  if (!storage) storage = archive_.read(payload.member);
  Tensor tensor = strided_view(storage, payload.meta, dtype);
  if (dtype == DType::Bool) {
    require(std::all_of(tensor.bytes(), tensor.bytes() + bytes, [](std::byte value) { return value <= std::byte{1}; }),
            "it holds a bool that is neither 0 nor 1");
  }
  return tensor;
}

}  // namespace plumb::torch
