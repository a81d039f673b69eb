#include "runtime/platform/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <utility>

#include "runtime/core/check.h"
#include "runtime/platform/overwrite_guard.h"

namespace plumb {
namespace {

constexpr size_t buffer_bytes = 64 << 10;
constexpr mode_t new_file_mode = 0666;

std::string resolve_links(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> resolved(realpath(path.c_str(), nullptr), std::free);
  return resolved ? resolved.get() : path;
}

std::string folder_prefix(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

}  // namespace

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)), target_(resolve_links(path_)) {
  if (path_.empty()) fail(ErrorCode::InvalidArgument, "the name of the file to write is empty");
  struct stat existing {};
  const bool exists = stat(path_.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    // Renaming would replace the device itself. A folder fails here.
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail_with_errno();
    return;
  }
  OverwriteGuard::check_writable(path_);
  if (!create_unnamed()) take_temporary_name();
  // Some file systems have no permissions, so a failure is harmless.
  if (exists) fchmod(descriptor_, existing.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (descriptor_ >= 0) close(descriptor_);
  if (temporary_.empty()) return;
  unlink(temporary_.c_str());
  drop_temporary_name();
}

/// NFS and FAT, among others, have no unnamed files.
bool AtomicFile::create_unnamed() {
  if (access("/proc/self/fd", X_OK) != 0) return false;
  descriptor_ = open((folder_prefix(target_) + ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, new_file_mode);
  is_unnamed_ = descriptor_ >= 0;
  return is_unnamed_;
}

void AtomicFile::take_temporary_name() {
  sigset_t interrupts;
  sigemptyset(&interrupts);
  for (const int signal : interrupt_signals) sigaddset(&interrupts, signal);
  pthread_sigmask(SIG_BLOCK, &interrupts, &usual_signals_);

  const std::string unnamed = format("/proc/self/fd/{}", descriptor_);
  for (int attempt = 0;; ++attempt) {
    temporary_ = format("{}.plumb-{}-{}.tmp", folder_prefix(target_), getpid(), attempt);
    if (is_unnamed_) {
      if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) == 0) return;
    } else {
      descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, new_file_mode);
      if (descriptor_ >= 0) return;
    }
    if (errno == EEXIST) continue;
    drop_temporary_name();
    fail_with_errno();
  }
}

void AtomicFile::drop_temporary_name() {
  temporary_.clear();
  pthread_sigmask(SIG_SETMASK, &usual_signals_, nullptr);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  size_ += bytes.size();
  if (buffer_.size() + bytes.size() > buffer_bytes) flush();
  if (bytes.size() > buffer_bytes) {
    write_through(bytes);
  } else if (!bytes.empty()) {
    buffer_.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
}

void AtomicFile::commit() {
  flush();
  const bool replaces = is_unnamed_ || !temporary_.empty();
  if (replaces && fsync(descriptor_) != 0) fail_with_errno();
  // A link cannot replace a file, but a rename can.
  if (is_unnamed_) take_temporary_name();
  if (close(std::exchange(descriptor_, -1)) != 0) fail_with_errno();
  if (!replaces) return;
  if (rename(temporary_.c_str(), target_.c_str()) != 0) fail_with_errno();
  drop_temporary_name();
}

void AtomicFile::flush() {
  write_through(std::as_bytes(std::span(buffer_)));
  buffer_.clear();
}

void AtomicFile::write_through(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_with_errno();
    if (written > 0) bytes = bytes.subspan(static_cast<size_t>(written));
  }
}

void AtomicFile::fail_with_errno() const {
  fail(ErrorCode::Io, "cannot write '{}': {}", path_, std::generic_category().message(errno));
}

void write_file(const std::string& path, std::span<const std::byte> bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace plumb
