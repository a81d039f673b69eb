#include "compiler/files/zip_file.h"

#include "runtime/core/check.h"
#include "runtime/core/limits.h"

namespace plumb::zip {
namespace {

/// Deflate cannot shrink data further, so an entry that claims more is lying.
constexpr uint64_t highest_deflate_ratio = 1032;

/// Folders, and what macOS adds when it packs one.
bool is_clutter(std::string_view name) {
  return name.ends_with('/') || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store");
}

}  // namespace

Source memory_source(std::span<const std::byte> bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr));
  if (!source) throw std::bad_alloc();
  return source;
}

Source file_source(const std::string& path) {
  Source source(zip_source_file_create(path.c_str(), 0, -1, nullptr));
  if (!source) fail(ErrorCode::Io, "cannot open '{}'", path);
  return source;
}

Archive open_archive(const Source& source, int flags, const Description& description) {
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source.get(), flags, &error));
  const std::string problem = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (!archive) fail(description.code, "{} is truncated or damaged ({})", description.name, problem);
  zip_source_keep(source.get());  // The archive has taken one reference.
  return archive;
}

std::vector<zip_stat_t> list_entries(zip_t* archive, uint64_t archive_size, const Description& description, Use use) {
  std::vector<zip_stat_t> entries;
  uint64_t room = limits::memory_bytes;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    zip_stat_t entry;
    if (zip_stat_index(archive, i, ZIP_FL_ENC_RAW, &entry) != 0) {
      fail(description.code, "{} is damaged ({})", description.name, zip_strerror(archive));
    }
    if (is_clutter(entry.name)) continue;
    if (use == Use::Held && entry.size > room) {
      fail(ErrorCode::LimitExceeded, "the arrays are past the limit of {} GiB", limits::memory_bytes >> 30);
    }
    if (entry.comp_method != ZIP_CM_BZIP2 && entry.size / highest_deflate_ratio > archive_size) {
      fail(description.code, "'{}' claims more bytes than the archive can hold", entry.name);
    }
    if (use == Use::Held) room -= entry.size;
    entries.push_back(entry);
  }
  return entries;
}

Reader::Reader(zip_t* archive, const zip_stat_t& entry, ErrorCode code)
    : file_(zip_fopen_index(archive, entry.index, 0)), code_(code) {
  if (!file_) fail(code, "cannot be opened ({})", zip_strerror(archive));
}

void Reader::expect_intact(bool intact) const {
  if (!intact) fail(code_, "its data is damaged ({})", zip_file_strerror(file_.get()));
}

void Reader::read(std::span<std::byte> into) const {
  while (!into.empty()) {
    const zip_int64_t count = zip_fread(file_.get(), into.data(), into.size());
    expect_intact(count > 0);
    into = into.subspan(count);
  }
}

void Reader::finish() const {
  // libzip compares the checksum when it meets the end.
  char past_end = 0;
  expect_intact(zip_fread(file_.get(), &past_end, 1) == 0);
}

}  // namespace plumb::zip
