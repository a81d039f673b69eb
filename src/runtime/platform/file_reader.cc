#include "runtime/platform/file_reader.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "runtime/core/check.h"
#include "runtime/core/limits.h"
#include "runtime/core/memory.h"
#include "runtime/platform/overwrite_guard.h"

namespace plumb {
namespace {

constexpr size_t huge_page_bytes = size_t{2} << 20;

int64_t modified_ns(const struct stat& status) {
  return static_cast<int64_t>(static_cast<uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 + status.st_mtim.tv_nsec);
}

}  // namespace

FileReader::FileReader(std::string path) : path_(std::move(path)) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  descriptor_ = open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor_ < 0) refuse_with_errno();
  // The destructor does not run if this throws.
  std::unique_ptr<int, void (*)(const int*)> closer(&descriptor_, [](const int* opened) { close(*opened); });

  struct stat status {};
  if (fstat(descriptor_, &status) != 0) refuse_with_errno();
  if (!S_ISREG(status.st_mode))
    refuse(S_ISDIR(status.st_mode) ? "it is a folder, not a file" : "it is not a regular file");
  if (status.st_size > limits::file_bytes) {
    fail(ErrorCode::LimitExceeded, "'{}' is past the limit of {} GiB for a file", path_, limits::file_bytes >> 30);
  }
  size_ = static_cast<size_t>(status.st_size);
  modified_ns_ = modified_ns(status);
  OverwriteGuard::protect(path_);
  static_cast<void>(closer.release());
}

FileReader::~FileReader() { close(descriptor_); }

void FileReader::read(size_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset));
    if (count == 0) break;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) refuse_with_errno();
    offset += static_cast<size_t>(count);
    into = into.subspan(static_cast<size_t>(count));
  }
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) refuse_with_errno();
  if (!into.empty() || static_cast<size_t>(status.st_size) != size_ || modified_ns(status) != modified_ns_)
    refuse("it changed while it was being read; try again");
}

SharedBytes FileReader::read(size_t offset, size_t size) const {
  std::shared_ptr<std::byte> memory = allocate_file_buffer(size);
  const std::span<std::byte> bytes(memory.get(), size);
  read(offset, bytes);
  return {bytes, std::move(memory)};
}

void FileReader::refuse(const char* reason) const { fail(ErrorCode::Io, "cannot read '{}': {}", path_, reason); }

void FileReader::refuse_with_errno() const { refuse(std::generic_category().message(errno).c_str()); }

SharedBytes read_file(const std::string& path) {
  const FileReader file(path);
  return file.read(0, file.size());
}

std::shared_ptr<std::byte> allocate_file_buffer(size_t bytes) {
  if (bytes < huge_page_bytes) return allocate(bytes);
  // Only aligned ranges can be huge pages. The spare pages around them are never touched.
  const size_t reserved = bytes + huge_page_bytes;
  void* pages = mmap(nullptr, reserved, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) {
    fail(ErrorCode::LimitExceeded, "out of memory while reading {} MiB of a file; --mmap maps a model instead",
         bytes >> 20);
  }
  std::byte* start = static_cast<std::byte*>(pages) + -reinterpret_cast<uintptr_t>(pages) % huge_page_bytes;
  madvise(start, bytes, MADV_HUGEPAGE);
  return {start, [pages, reserved](std::byte* /*start*/) { munmap(pages, reserved); }};
}

}  // namespace plumb
