#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "plumb/tensor.h"

namespace plumb {

/// Fills its argument with the next bytes of a stream, or throws.
using ByteReader = std::function<void(std::span<std::byte>)>;

/// Reads a NumPy array of `size` bytes in all. Its header is checked against `size` before anything is allocated.
Tensor read_npy(const ByteReader& read, uint64_t size);
Tensor read_npy(std::span<const std::byte> bytes);

struct NpyHeader {
  DType dtype = DType::Float32;
  bool big_endian = false;
  bool fortran_order = false;
  Shape shape;
};

/// The two halves of `read_npy`.
NpyHeader read_npy_header(const ByteReader& read, uint64_t size);
Tensor read_npy_elements(const ByteReader& read, const NpyHeader& header);

/// What precedes the elements in a `.npy` file. NumPy has no bfloat16, so it is stored as `<V2`, as ml_dtypes does.
std::string npy_header(const Tensor& tensor);

/// Replaces `path` atomically.
void write_npy(const std::string& path, const Tensor& tensor);

}  // namespace plumb
