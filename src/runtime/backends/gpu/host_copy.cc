#include "runtime/backends/gpu/host_copy.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"

namespace plumb::gpu {
namespace {

template <int64_t Size>
void copy_axis(const std::byte* source, const View& from, std::byte* target, const View& to, int axis) {
  const int64_t from_step = from.strides[axis] * Size;
  const int64_t to_step = to.strides[axis] * Size;
  const bool is_last = axis + 1 == to.rank();
  for (int64_t i = 0, count = to.shape[axis]; i < count; ++i) {
    if (is_last) {
      std::memcpy(target + i * to_step, source + i * from_step, Size);
    } else {
      copy_axis<Size>(source + i * from_step, from, target + i * to_step, to, axis + 1);
    }
  }
}

}  // namespace

DType device_type(DType dtype) { return is_float(dtype) || size_of(dtype) >= 4 ? dtype : DType::Int32; }

void convert_from_device(const std::byte* source, DType to, std::byte* target, int64_t count) {
  if (device_type(to) == to) {
    std::memcpy(target, source, count * size_of(to));
    return;
  }
  std::array<int32_t, 1024> words{};
  for (int64_t done = 0; done < count; done += std::ssize(words)) {
    const int64_t some = std::min<int64_t>(std::ssize(words), count - done);
    std::memcpy(words.data(), source + done * sizeof(int32_t), some * sizeof(int32_t));
    convert_elements(DType::Int32, words.data(), to, target + done * size_of(to), some);
  }
}

void convert_for_device(DType from, const std::byte* source, std::byte* target, int64_t count) {
  if (device_type(from) != from) return convert_elements(from, source, DType::Int32, target, count);
  std::memcpy(target, source, count * size_of(from));
}

void copy_on_host(const std::byte* source, const View& from, std::byte* target, const View& to) {
  if (to.rank() == 0) return copy_on_host(source, from.broadcast({1}), target, to.broadcast({1}));
  const size_t size = size_of(to.dtype);
  const auto copy = size == 1 ? copy_axis<1> : size == 2 ? copy_axis<2> : size == 4 ? copy_axis<4> : copy_axis<8>;
  copy(source + from.start.offset, from, target + to.start.offset, to, 0);
}

}  // namespace plumb::gpu
