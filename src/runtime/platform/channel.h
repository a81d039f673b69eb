#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace plumb {

/// Bytes to and from another process.
class Channel {
 public:
  /// Starts a program from the path, and talks to its stdin and stdout. It is ended with the channel.
  static std::unique_ptr<Channel> to_child(const std::vector<std::string>& command);
  /// Takes over this process's stdin and stdout. What the process prints then goes to the file `printed`.
  static std::unique_ptr<Channel> to_parent(const std::string& printed);
  virtual ~Channel() = default;

  /// False if the other side has gone.
  virtual bool send(std::span<const std::byte> bytes) = 0;
  /// Returns how many bytes came: 0 if the other side has gone.
  virtual size_t receive_some(std::span<std::byte> into) = 0;
  /// Hangs up, and returns the child's exit status.
  virtual int finish() = 0;
};

}  // namespace plumb
