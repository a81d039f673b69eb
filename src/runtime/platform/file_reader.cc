#include "runtime/platform/file_reader.h"

#include <system_error>
#include <utility>

#include "runtime/core/check.h"
#include "runtime/core/limits.h"
#include "runtime/platform/overwrite_guard.h"
#include "runtime/platform/system_file.h"

namespace plumb {
namespace {

[[noreturn]] void refuse(const std::string& path, std::string_view reason) {
  fail(ErrorCode::Io, "cannot read '{}': {}", path, reason);
}

template <class Action>
auto reading(const std::string& path, const Action& action) try {
  return action();
} catch (const std::system_error& error) {
  refuse(path, error.code().message());
}

}  // namespace

FileReader::FileReader(std::string path)
    : path_(std::move(path)), file_(reading(path_, [&] { return std::make_unique<SystemFile>(path_); })) {
  take_status();
  take_part(0, whole_size_);
  OverwriteGuard::protect(path_);
}

FileReader::FileReader(int descriptor, uint64_t offset, uint64_t size)
    : path_(format("descriptor {}", descriptor)),
      file_(reading(path_, [&] { return std::make_unique<SystemFile>(descriptor); })) {
  take_status();
  take_part(offset, size);
}

FileReader::~FileReader() = default;

void FileReader::take_status() {
  const FileStatus status = reading(path_, [&] { return file_->status(); });
  if (status.kind != FileStatus::Kind::Regular)
    refuse(path_, status.kind == FileStatus::Kind::Folder ? "it is a folder, not a file" : "it is not a regular file");
  whole_size_ = status.size;
  modified_ = status.modified;
}

void FileReader::take_part(uint64_t offset, uint64_t size) {
  if (offset > whole_size_ || size > whole_size_ - offset)
    refuse(path_, format("it has {} bytes, so it does not hold {} from byte {} on", whole_size_, size, offset));
  if (size > limits::file_bytes)
    fail(ErrorCode::LimitExceeded, "'{}' is past the limit of {} GiB for a file", path_, limits::file_bytes >> 30);
  start_ = offset;
  size_ = static_cast<size_t>(size);
}

void FileReader::read(size_t offset, std::span<std::byte> into) const {
  const FileStatus status = reading(path_, [&] {
    for (size_t count = 1; !into.empty() && count > 0; offset += count) {
      count = file_->read_some(start_ + offset, into);
      into = into.subspan(count);
    }
    return file_->status();
  });
  if (!into.empty() || status.size != whole_size_ || status.modified != modified_)
    refuse(path_, "it changed while it was being read; try again");
}

SharedBytes FileReader::read(size_t offset, size_t size) const {
  std::shared_ptr<std::byte> memory = allocate_file_buffer(size);
  const std::span<std::byte> bytes(memory.get(), size);
  read(offset, bytes);
  return {bytes, std::move(memory)};
}

SharedBytes FileReader::map() const {
  return size_ == 0 ? SharedBytes() : reading(path_, [&] { return file_->map(start_, size_); });
}

SharedBytes read_file(const std::string& path) {
  const FileReader file(path);
  return file.read(0, file.size());
}

SharedBytes map_file(const std::string& path) { return FileReader(path).map(); }

}  // namespace plumb
