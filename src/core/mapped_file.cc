#include "core/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "core/check.h"
#include "core/limits.h"

namespace plumb {

SharedBytes map_file(const std::string& path) {
  const auto fail_with_errno = [&] {
    fail(ErrorCode::Io, "cannot read '{}': {}", path, std::generic_category().message(errno));
  };
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail_with_errno();
  const std::unique_ptr<int, void (*)(const int*)> closer(&descriptor, [](const int* opened) { close(*opened); });

  struct stat status {};
  if (fstat(descriptor, &status) != 0) fail_with_errno();
  if (!S_ISREG(status.st_mode)) {
    fail(ErrorCode::Io, "cannot read '{}': it is {}", path,
         S_ISDIR(status.st_mode) ? "a folder, not a file" : "not a regular file");
  }
  if (status.st_size > limits::file_bytes) {
    fail(ErrorCode::LimitExceeded, "'{}' is past the limit of {} GiB for a file", path, limits::file_bytes >> 30);
  }
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0) return {};
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (address == MAP_FAILED) fail_with_errno();
  return {{static_cast<const std::byte*>(address), size},
          std::shared_ptr<void>(address, [size](void* mapped) { munmap(mapped, size); })};
}

}  // namespace plumb
