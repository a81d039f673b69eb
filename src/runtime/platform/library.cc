#include "runtime/platform/library.h"

#include <dlfcn.h>

namespace plumb {

SharedLibrary::SharedLibrary(const std::string& name) : handle_(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ != nullptr) return;
  const char* reason = dlerror();  // NOLINT(concurrency-mt-unsafe): it is kept per thread.
  failure_ = reason != nullptr ? reason : "no reason is given";
}

void* library_symbol(void* handle, const char* name) { return dlsym(handle, name); }

}  // namespace plumb
