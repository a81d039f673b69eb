#include "runtime/platform/mapped_file.h"

#include <sys/mman.h>

#include "runtime/platform/file_reader.h"

namespace plumb {

SharedBytes map_file(const std::string& path) {
  const FileReader file(path);
  const size_t size = file.size();
  if (size == 0) return {};
  void* address = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor_, 0);
  if (address == MAP_FAILED) file.refuse_with_errno();
  return {{static_cast<const std::byte*>(address), size},
          std::shared_ptr<void>(address, [size](void* mapped) { munmap(mapped, size); })};
}

}  // namespace plumb
