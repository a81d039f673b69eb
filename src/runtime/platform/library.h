#pragma once

#include <optional>
#include <string>
#include <vector>

namespace plumb {

/// A shared library, or the reason why it could not be loaded. It is never unloaded, since drivers leave threads and
/// exit handlers behind.
class SharedLibrary {
 public:
  /// A name without a folder is looked for in the system's places.
  explicit SharedLibrary(const std::string& name);

  explicit operator bool() const { return handle_ != nullptr; }
  const std::string& failure() const { return failure_; }
  void* handle() const { return handle_; }

 private:
  void* handle_ = nullptr;
  std::string failure_;
};

/// Null if the library with this handle lacks it.
void* library_symbol(void* handle, const char* name);
std::optional<std::string> why_no_library_loads();

/// What this system calls the drivers, the usual name first.
std::vector<const char*> vulkan_libraries();
std::vector<const char*> opencl_libraries();

}  // namespace plumb
