#pragma once

#include "compiler/files/npy.h"

namespace plumb {

/// An array in a file, not yet read.
struct StoredArray {
  std::string name;
  uint64_t size = 0;
  /// Each call starts at the first byte.
  std::function<ByteReader()> open;
};

/// Reads a stored array a few rows at a time, so that memory does not grow with its first axis.
class ArrayRows {
 public:
  explicit ArrayRows(StoredArray stored);

  const Shape& shape() const { return header_.shape; }
  /// Fastest in rising order. An array of rank 0 is given whole.
  Tensor read(int64_t first, int64_t count);

 private:
  void rewind();

  StoredArray stored_;
  ByteReader read_;
  NpyHeader header_;
  int64_t next_row_ = 0;
  /// In Fortran order the rows are scattered, so such an array is held whole.
  Tensor whole_;
};

StoredArray open_npy(const std::string& path);

}  // namespace plumb
