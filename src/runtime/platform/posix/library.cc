#include "runtime/platform/library.h"

#include <dlfcn.h>
#ifdef __linux__
#include <link.h>
#include <sys/auxv.h>
#endif

namespace plumb {

SharedLibrary::SharedLibrary(const std::string& name) : failure_(why_no_library_loads().value_or("")) {
  if (failure_.empty()) handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ != nullptr || !failure_.empty()) return;
  const char* reason = dlerror();  // NOLINT(concurrency-mt-unsafe): it is kept per thread.
  failure_ = reason != nullptr ? reason : "no reason is given";
}

void* library_symbol(void* handle, const char* name) { return dlsym(handle, name); }

std::optional<std::string> why_no_library_loads() {
#ifdef __linux__
  // A library would bring a second C library into a static program, and crash in it.
  const auto* headers = reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR));  // NOLINT(performance-no-int-to-ptr)
  for (size_t i = 0; i < getauxval(AT_PHNUM); ++i) {
    if (headers[i].p_type == PT_INTERP) return std::nullopt;
  }
  return "a static program loads no drivers or plugins; use plumb-dynamic";
#else
  return std::nullopt;
#endif
}

#if defined(__APPLE__)

std::vector<const char*> vulkan_libraries() { return {"libvulkan.1.dylib", "libMoltenVK.dylib"}; }
std::vector<const char*> opencl_libraries() { return {"/System/Library/Frameworks/OpenCL.framework/OpenCL"}; }

#else

std::vector<const char*> vulkan_libraries() {
  return {"libvulkan.so.1", "libvulkan.so", "/system/lib64/libvulkan.so",
          "libmali.so",     "libmali.so.1", "libGLES_mali.so"};
}

std::vector<const char*> opencl_libraries() {
  return {"libOpenCL.so.1",
          "libOpenCL.so",
          "libmali.so",
          "libmali.so.1",
          "libGLES_mali.so",
          "libPVROCL.so",
          "/vendor/lib64/libOpenCL.so",
          "/system/vendor/lib64/libOpenCL.so",
          "/system/lib64/libOpenCL.so",
          "/vendor/lib64/egl/libGLES_mali.so",
          "/system/vendor/lib64/egl/libGLES_mali.so"};
}

#endif

}  // namespace plumb
