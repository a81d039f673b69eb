#include "runtime/platform/channel.h"

#include "runtime/core/check.h"

namespace plumb {

std::unique_ptr<Channel> Channel::to_child(const std::vector<std::string>& /*command*/) {
  fail(ErrorCode::Unsupported, "--target does not work from Windows; use the Linux command in WSL");
}

std::unique_ptr<Channel> Channel::to_parent(const std::string& /*printed*/) {
  fail(ErrorCode::Unsupported, "a Windows machine cannot be a target; run the command on it");
}

}  // namespace plumb
