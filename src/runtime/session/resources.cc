#include "runtime/session/resources.h"

#include "plumb/runtime.h"
#include "runtime/session/backends.h"
#include "runtime/session/edge.h"

namespace plumb {

std::shared_ptr<Resources> make_resources(int default_threads) {
  const auto release = [](Resources* resources) {
    if (!resources->is_inherited()) delete resources;
  };
  return {new Resources(default_threads), release};
}

Runtime::Runtime(int threads) {
  check_thread_count(threads);
  resources_ = guarded([&] { return make_resources(threads); });
}

const std::shared_ptr<Resources>& ApiAccess::resources(const Runtime& runtime) { return runtime.resources_; }

}  // namespace plumb
