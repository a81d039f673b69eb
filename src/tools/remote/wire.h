#pragma once

// What passes between the two commands, once the board's has started:
//
//   board   its version
//   host    the folder to work in, the folders to make, each file's place and hash, and the arguments
//   board   the places of the files that it lacks
//   host    those files
//   board   the exit status, what the command printed, and the place and content of each file that it wrote
//
// A place is a path below one folder, which stands for the root of the host's file system.

#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/platform/channel.h"

namespace plumb::remote {

struct Disconnected : std::exception {
  const char* what() const noexcept override { return "the connection was lost"; }
};

/// Each call throws `Disconnected` if the other side has gone.
class Wire {
 public:
  explicit Wire(Channel& channel) : channel_(channel) {}

  void send_raw(std::string_view bytes);
  void send_number(uint64_t number);
  void send_text(std::string_view text);
  void send_list(const std::vector<std::string>& texts);

  /// For the shell's part of the talk. It reads no further than the line's end, and cuts a very long line short.
  std::string receive_line();
  uint64_t receive_number();
  std::string receive_text();
  std::vector<std::string> receive_list();

 private:
  void receive(std::span<char> into);

  Channel& channel_;
};

}  // namespace plumb::remote
