#pragma once

#include <string>
#include <vector>

namespace plumb::remote {

/// The `ssh` command for "ssh://[USER@]HOST[:PORT]", to which the remote command is still to be added.
std::vector<std::string> ssh_command(const std::string& target);

}  // namespace plumb::remote
