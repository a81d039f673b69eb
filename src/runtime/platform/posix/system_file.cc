#include "runtime/platform/system_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/core/memory.h"
#include "runtime/platform/file_reader.h"
#include "runtime/platform/posix/posix.h"

namespace plumb {
namespace {

FileStatus from(const struct stat& status) {
#ifdef __APPLE__
  const timespec modified = status.st_mtimespec;
#else
  const timespec modified = status.st_mtim;
#endif
  using enum FileStatus::Kind;
  return {S_ISREG(status.st_mode)   ? Regular
          : S_ISDIR(status.st_mode) ? Folder
                                    : Other,
          static_cast<uint64_t>(status.st_size),
          static_cast<uint64_t>(modified.tv_sec) * 1'000'000'000 + modified.tv_nsec,
          {status.st_dev, status.st_ino}};
}

}  // namespace

std::optional<FileStatus> status_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? std::optional(from(status)) : std::nullopt;
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
SystemFile::SystemFile(const std::string& path)
    : handle_(checked([&] { return open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK); })) {}

SystemFile::SystemFile(int descriptor) : handle_(checked([&] { return fcntl(descriptor, F_DUPFD_CLOEXEC, 0); })) {}

SystemFile::~SystemFile() { close(static_cast<int>(handle_)); }

FileStatus SystemFile::status() const {
  struct stat status {};
  checked([&] { return fstat(static_cast<int>(handle_), &status); });
  return from(status);
}

size_t SystemFile::read_some(uint64_t offset, std::span<std::byte> into) const {
  // macOS refuses 2 GiB.
  const size_t size = std::min(into.size(), size_t{1} << 30);
  return checked([&] { return pread(static_cast<int>(handle_), into.data(), size, static_cast<off_t>(offset)); });
}

SharedBytes SystemFile::map(uint64_t offset, size_t size) const {
  const size_t before = offset % sysconf(_SC_PAGESIZE);
  const size_t length = before + size;
  void* address =
      mmap(nullptr, length, PROT_READ, MAP_PRIVATE, static_cast<int>(handle_), static_cast<off_t>(offset - before));
  if (address == MAP_FAILED) throw_errno();
  return {{static_cast<const std::byte*>(address) + before, size},
          std::shared_ptr<void>(address, [length](void* mapped) { munmap(mapped, length); })};
}

std::shared_ptr<std::byte> allocate_file_buffer(size_t bytes) {
#ifdef __linux__
  constexpr size_t huge_page_bytes = size_t{2} << 20;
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
#else
  return allocate(bytes);
#endif
}

}  // namespace plumb
