#include "runtime/platform/overwrite_guard.h"

#include "runtime/core/check.h"
#include "runtime/platform/system_file.h"

namespace plumb {

void OverwriteGuard::protect(const std::string& path) {
  const std::optional<FileStatus> status = current_ != nullptr ? status_of(path) : std::nullopt;
  if (status && status->kind == FileStatus::Kind::Regular) current_->files_.insert(status->identity);
}

void OverwriteGuard::check_writable(const std::string& path) {
  const std::optional<FileStatus> status = current_ != nullptr ? status_of(path) : std::nullopt;
  if (status && current_->files_.contains(status->identity))
    fail(ErrorCode::InvalidArgument, "writing '{}' would overwrite an input; choose another name or folder", path);
}

}  // namespace plumb
