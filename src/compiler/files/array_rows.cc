#include "compiler/files/array_rows.h"

#include <memory>

#include "runtime/core/check.h"
#include "runtime/platform/file_reader.h"

namespace plumb {

ArrayRows::ArrayRows(StoredArray stored) : stored_(std::move(stored)) {
  rewind();
  if (header_.fortran_order || header_.shape.empty()) whole_ = read_npy_elements(read_, header_);
}

void ArrayRows::rewind() {
  read_ = stored_.open();
  header_ = read_npy_header(read_, stored_.size);
  next_row_ = 0;
}

Tensor ArrayRows::read(int64_t first, int64_t count) {
  if (header_.shape.empty()) return whole_;
  NpyHeader part = header_;
  part.shape[0] = count;
  if (whole_) {
    const size_t row_bytes = whole_.byte_size() / whole_.dim(0);
    return Tensor::from_bytes(part.dtype, part.shape,
                              {whole_.bytes() + first * row_bytes, static_cast<size_t>(count) * row_bytes});
  }
  if (first < next_row_) rewind();
  NpyHeader row = header_;
  row.shape[0] = 1;
  for (; next_row_ < first; ++next_row_) read_npy_elements(read_, row);
  next_row_ += count;
  return read_npy_elements(read_, part);
}

StoredArray open_npy(const std::string& path) {
  const auto open = [path]() -> ByteReader {
    return [file = std::make_shared<const FileReader>(path), offset = size_t{0}](std::span<std::byte> into) mutable {
      file->read(offset, into);
      offset += into.size();
    };
  };
  return {"", FileReader(path).size(), open};
}

}  // namespace plumb
