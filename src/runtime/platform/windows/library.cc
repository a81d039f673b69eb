#include "runtime/platform/library.h"

#include "runtime/platform/windows/win32.h"

namespace plumb {

SharedLibrary::SharedLibrary(const std::string& name) {
  // Never from the working folder, where a download may have left a file of a driver's name.
  handle_ = name.find_first_of("/\\") == std::string::npos
                ? LoadLibraryExW(to_utf16(name).c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS)
                : LoadLibraryExW(long_path(name).c_str(), nullptr,
                                 LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR);
  if (handle_ == nullptr) failure_ = std::system_category().message(static_cast<int>(GetLastError()));
}

void* library_symbol(void* handle, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle), name));
}

std::optional<std::string> why_no_library_loads() { return std::nullopt; }

std::vector<const char*> vulkan_libraries() { return {"vulkan-1.dll"}; }
std::vector<const char*> opencl_libraries() { return {"OpenCL.dll"}; }

}  // namespace plumb
