#include "io/array_rows.h"

#include <zip.h>

#include <cstdio>
#include <memory>

#include "core/check.h"
#include "core/mapped_file.h"

namespace plumb {
namespace {

ByteReader open_entry(const std::shared_ptr<zip_t>& archive, zip_uint64_t index, const std::string& path) {
  const auto fail_as_damaged = [path](const char* reason) {
    fail(ErrorCode::InvalidArgument, "the archive '{}' is damaged ({})", path, reason);
  };
  zip_file_t* opened = zip_fopen_index(archive.get(), index, 0);
  if (opened == nullptr) fail_as_damaged(zip_strerror(archive.get()));
  // The entry keeps its archive open.
  const std::shared_ptr<zip_file_t> entry(opened, [archive](zip_file_t* done) { zip_fclose(done); });
  zip_stat_t stat;
  zip_stat_index(archive.get(), index, 0, &stat);
  return [=, left = stat.size](std::span<std::byte> into) mutable {
    while (!into.empty()) {
      const zip_int64_t count = zip_fread(entry.get(), into.data(), into.size());
      if (count <= 0) fail_as_damaged(zip_file_strerror(entry.get()));
      into = into.subspan(count);
      left -= count;
    }
    // libzip compares the checksum when it meets the end.
    char past_end = 0;
    if (left == 0 && zip_fread(entry.get(), &past_end, 1) != 0) fail_as_damaged(zip_file_strerror(entry.get()));
  };
}

}  // namespace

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
    return Tensor::from_bytes(part.dtype, part.shape, {whole_.bytes() + first * row_bytes, count * row_bytes});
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
    std::FILE* opened = std::fopen(path.c_str(), "rb");
    if (opened == nullptr) fail(ErrorCode::Io, "cannot open '{}'", path);
    const std::shared_ptr<std::FILE> file(opened, [](std::FILE* done) { std::fclose(done); });
    return [file, path](std::span<std::byte> into) {
      if (std::fread(into.data(), 1, into.size(), file.get()) != into.size())
        fail(ErrorCode::Io, "cannot read '{}'", path);
    };
  };
  return {"", map_file(path).bytes.size(), open};
}

std::vector<StoredArray> open_npz(const std::string& path) {
  // From the file and not from a mapping, whose pages would stay in memory.
  zip_t* opened = zip_open(path.c_str(), ZIP_RDONLY, nullptr);
  if (opened == nullptr) fail(ErrorCode::InvalidArgument, "the .npz archive is truncated or damaged");
  const std::shared_ptr<zip_t> archive(opened, zip_discard);
  std::vector<StoredArray> arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(opened, 0); ++i) {
    zip_stat_t entry;
    if (zip_stat_index(opened, i, ZIP_FL_ENC_RAW, &entry) != 0) continue;
    std::string_view name = entry.name;
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (name.ends_with(".npy")) name.remove_suffix(4);
    arrays.push_back({std::string(name), entry.size, [=] { return open_entry(archive, i, path); }});
  }
  return arrays;
}

}  // namespace plumb
