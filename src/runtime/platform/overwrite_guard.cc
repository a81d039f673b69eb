#include "runtime/platform/overwrite_guard.h"

#include <sys/stat.h>

#include "runtime/core/check.h"

namespace plumb {

void OverwriteGuard::protect(const std::string& path) {
  struct stat status {};
  if (current_ != nullptr && stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode))
    current_->files_.emplace(status.st_dev, status.st_ino);
}

void OverwriteGuard::check_writable(const std::string& path) {
  struct stat status {};
  if (current_ != nullptr && stat(path.c_str(), &status) == 0 &&
      current_->files_.contains({status.st_dev, status.st_ino})) {
    fail(ErrorCode::InvalidArgument, "writing '{}' would overwrite an input; choose another name or folder", path);
  }
}

}  // namespace plumb
