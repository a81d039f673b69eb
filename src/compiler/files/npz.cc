#include "compiler/files/npz.h"

#include <array>
#include <deque>
#include <memory>
#include <set>

#include "compiler/files/npy.h"
#include "compiler/files/zip_file.h"
#include "runtime/core/check.h"
#include "runtime/platform/atomic_file.h"
#include "runtime/platform/file_reader.h"

namespace plumb {
namespace {

constexpr std::string_view entry_suffix = ".npy";
/// The earliest day that ZIP can hold in every time zone. A fixed date keeps the bytes reproducible.
constexpr time_t entry_date = 315'705'600;

constexpr zip::Description npz{"the .npz archive", ErrorCode::InvalidArgument};

ByteReader open_entry(const std::shared_ptr<zip_t>& archive, const zip_stat_t& entry) {
  // The deleter keeps the archive open for as long as its entry is.
  const std::shared_ptr<const zip::Reader> reader(new zip::Reader(archive.get(), entry, npz.code),
                                                  [archive](const zip::Reader* done) { delete done; });
  return [reader, left = entry.size](std::span<std::byte> into) mutable {
    reader->read(into);
    left -= into.size();
    if (left == 0) reader->finish();
  };
}

std::vector<StoredArray> list_arrays(const zip::Source& source, uint64_t size, zip::Use use) {
  // libzip takes an empty file for an empty archive.
  if (size == 0) fail(npz.code, "the .npz archive is truncated: the file is empty");
  const std::shared_ptr<zip_t> archive = zip::open_archive(source, ZIP_RDONLY, npz);
  std::vector<StoredArray> arrays;
  std::set<std::string_view> seen;
  for (const zip_stat_t& entry : zip::list_entries(archive.get(), size, npz, use)) {
    std::string_view name = entry.name;
    if (name.ends_with(entry_suffix)) name.remove_suffix(entry_suffix.size());
    if (!seen.insert(name).second) fail(npz.code, "the archive holds '{}' twice", name);
    arrays.push_back({std::string(name), entry.size, [=] { return open_entry(archive, entry); }});
  }
  return arrays;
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
  NamedArrays arrays;
  for (const StoredArray& stored : list_arrays(zip::memory_source(bytes), bytes.size(), zip::Use::Held)) {
    try {
      arrays.push_back({stored.name, read_npy(stored.open(), stored.size)});
    } catch (const Error& error) {
      rethrow_in(format("entry '{}'", stored.name), error);
    }
  }
  return arrays;
}

std::vector<StoredArray> open_npz(const std::string& path) {
  const uint64_t size = FileReader(path).size();
  return list_arrays(zip::file_source(path), size, zip::Use::Streamed);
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
  const zip::Source memory = zip::memory_source({});
  std::deque<std::string> headers;
  zip::Archive archive = zip::open_archive(memory, ZIP_TRUNCATE, npz);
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
