#include "runtime/platform/atomic_file.h"

#include <system_error>
#include <utility>

#include "runtime/core/check.h"
#include "runtime/platform/overwrite_guard.h"
#include "runtime/platform/system_file.h"

namespace plumb {
namespace {

constexpr size_t buffer_bytes = 64 << 10;

template <class Action>
void writing(const std::string& path, const Action& action) try {
  action();
} catch (const std::system_error& error) {
  fail(ErrorCode::Io, "cannot write '{}': {}", path, error.code().message());
}

}  // namespace

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) fail(ErrorCode::InvalidArgument, "the name of the file to write is empty");
  OverwriteGuard::check_writable(path_);
  writing(path_, [&] { file_ = Replacement::of(path_); });
}

AtomicFile::~AtomicFile() = default;

void AtomicFile::write(std::span<const std::byte> bytes) {
  size_ += bytes.size();
  if (buffer_.size() + bytes.size() > buffer_bytes) flush();
  if (bytes.size() > buffer_bytes) {
    writing(path_, [&] { file_->write(bytes); });
  } else if (!bytes.empty()) {
    buffer_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
}

void AtomicFile::commit() {
  flush();
  writing(path_, [&] { file_->commit(); });
}

void AtomicFile::flush() {
  writing(path_, [&] { file_->write(std::as_bytes(std::span(buffer_))); });
  buffer_.clear();
}

void write_file(const std::string& path, std::span<const std::byte> bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace plumb
