#include "io/npz.h"

#include <zip.h>

#include <array>
#include <deque>
#include <memory>
#include <set>

#include "core/atomic_file.h"
#include "core/check.h"
#include "core/limits.h"
#include "io/npy.h"

namespace plumb {
namespace {

constexpr std::string_view entry_suffix = ".npy";
/// Deflate cannot shrink data further, so an entry that claims more is lying.
constexpr uint64_t highest_deflate_ratio = 1032;
/// The earliest day that ZIP can hold in every time zone. A fixed date keeps the bytes reproducible.
constexpr time_t entry_date = 315'705'600;

template <auto Free>
struct FreeWith {
  void operator()(auto* pointer) const { Free(pointer); }
};
using Archive = std::unique_ptr<zip_t, FreeWith<zip_discard>>;
using Source = std::unique_ptr<zip_source_t, FreeWith<zip_source_free>>;
using Entry = std::unique_ptr<zip_file_t, FreeWith<zip_fclose>>;

Source memory_source(std::span<const std::byte> bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr));
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const Source& source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  Archive archive(zip_open_from_source(source.get(), flags, &error));
  const std::string problem = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (!archive) fail(ErrorCode::InvalidArgument, "the .npz archive is truncated or damaged ({})", problem);
  zip_source_keep(source.get());  // The archive has taken one reference.
  return archive;
}

/// Folders, and what macOS adds when it packs one.
bool is_clutter(std::string_view name) {
  return name.ends_with('/') || name.starts_with("__MACOSX/") || name.ends_with(".DS_Store");
}

std::vector<zip_stat_t> list_entries(zip_t* archive, uint64_t archive_size) {
  std::vector<zip_stat_t> entries;
  uint64_t room = limits::memory_bytes;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    zip_stat_t entry;
    if (zip_stat_index(archive, i, ZIP_FL_ENC_RAW, &entry) != 0) {
      fail(ErrorCode::InvalidArgument, "the .npz archive is damaged ({})", zip_strerror(archive));
    }
    if (is_clutter(entry.name)) continue;
    if (entry.size > room) {
      fail(ErrorCode::LimitExceeded, "the arrays are past the limit of {} GiB", limits::memory_bytes >> 30);
    }
    if (entry.comp_method != ZIP_CM_BZIP2 && entry.size / highest_deflate_ratio > archive_size) {
      fail(ErrorCode::InvalidArgument, "'{}' claims more bytes than the archive can hold", entry.name);
    }
    room -= entry.size;
    entries.push_back(entry);
  }
  return entries;
}

Tensor read_entry(zip_t* archive, const zip_stat_t& stat) {
  const Entry entry(zip_fopen_index(archive, stat.index, 0));
  if (!entry) fail(ErrorCode::InvalidArgument, "cannot be opened ({})", zip_strerror(archive));
  const auto expect_intact = [&](bool intact) {
    if (!intact) fail(ErrorCode::InvalidArgument, "its data is damaged ({})", zip_file_strerror(entry.get()));
  };
  const auto read = [&](std::span<std::byte> into) {
    while (!into.empty()) {
      const zip_int64_t count = zip_fread(entry.get(), into.data(), into.size());
      expect_intact(count > 0);
      into = into.subspan(count);
    }
  };
  Tensor tensor = read_npy(read, stat.size);
  // libzip compares the checksum when it meets the end.
  char past_end = 0;
  expect_intact(zip_fread(entry.get(), &past_end, 1) == 0);
  return tensor;
}

zip_buffer_fragment_t fragment(const void* data, size_t size) {
  return {static_cast<zip_uint8_t*>(const_cast<void*>(data)), size};
}

/// `header` and `array` must live until the archive is closed.
void add_entry(zip_t* archive, const NamedArray& array, const std::string& header) {
  if (array.name.find('\0') != std::string::npos) {
    fail(ErrorCode::InvalidArgument, "a .npz file cannot hold a name with a null character; write to a folder");
  }
  const std::array fragments = {fragment(header.data(), header.size()),
                                fragment(array.tensor.bytes(), array.tensor.byte_size())};
  zip_source_t* source = zip_source_buffer_fragment(archive, fragments.data(), array.tensor.size() > 0 ? 2 : 1, 0);
  const std::string name = array.name + std::string(entry_suffix);
  const zip_int64_t index = source != nullptr ? zip_file_add(archive, name.c_str(), source, ZIP_FL_ENC_GUESS) : -1;
  if (index < 0) {
    zip_source_free(source);
    fail(ErrorCode::Io, "cannot store '{}' ({})", array.name, zip_strerror(archive));
  }
  zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  zip_file_set_mtime(archive, index, entry_date, 0);
}

void copy_to_file(zip_source_t* source, AtomicFile& file) {
  std::vector<std::byte> buffer(size_t{1} << 16);
  zip_int64_t count = zip_source_open(source);
  while (count >= 0 && (count = zip_source_read(source, buffer.data(), buffer.size())) > 0) {
    file.write(std::span(buffer).first(count));
  }
  if (count < 0) fail(ErrorCode::Io, "cannot build a .npz archive ({})", zip_error_strerror(zip_source_error(source)));
}

}  // namespace

NamedArrays read_npz(std::span<const std::byte> bytes) {
  // libzip takes an empty file for an empty archive.
  if (bytes.empty()) fail(ErrorCode::InvalidArgument, "the .npz archive is truncated: the file is empty");
  const Archive archive = open_archive(memory_source(bytes), ZIP_RDONLY);
  NamedArrays arrays;
  std::set<std::string_view> seen;
  for (const zip_stat_t& entry : list_entries(archive.get(), bytes.size())) {
    std::string_view name = entry.name;
    if (name.ends_with(entry_suffix)) name.remove_suffix(entry_suffix.size());
    if (!seen.insert(name).second) fail(ErrorCode::InvalidArgument, "the archive holds '{}' twice", name);
    try {
      arrays.push_back({std::string(name), read_entry(archive.get(), entry)});
    } catch (const Error& error) {
      rethrow_in(format("entry '{}'", entry.name), error);
    }
  }
  return arrays;
}

void write_npz(const std::string& path, const NamedArrays& arrays) {
  AtomicFile file(path);
  if (arrays.empty()) {
    // libzip writes nothing at all for an archive without entries.
    constexpr std::array<char, 22> end_record = {'P', 'K', 5, 6};
    file.write(std::as_bytes(std::span(end_record)));
    file.commit();
    return;
  }
  const Source memory = memory_source({});
  std::deque<std::string> headers;
  Archive archive = open_archive(memory, ZIP_TRUNCATE);
  std::set<std::string_view> seen;
  for (const NamedArray& array : arrays) {
    if (seen.insert(array.name).second) add_entry(archive.get(), array, headers.emplace_back(npy_header(array.tensor)));
  }
  if (zip_close(archive.get()) != 0) fail(ErrorCode::Io, "cannot write '{}': {}", path, zip_strerror(archive.get()));
  static_cast<void>(archive.release());  // Closing has freed it.
  copy_to_file(memory.get(), file);
  file.commit();
}

}  // namespace plumb
