#include "runtime/platform/channel.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/core/check.h"
#include "runtime/platform/posix/posix.h"

extern char** environ;  // NOLINT(readability-redundant-declaration): only glibc's headers declare it.

namespace plumb {
namespace {

class Pipes final : public Channel {
 public:
  Pipes(int incoming, int outgoing, pid_t child) : incoming_(incoming), outgoing_(outgoing), child_(child) {}

  ~Pipes() override {
    if (child_ > 0) kill(child_, SIGTERM);
    finish();
  }

  bool send(std::span<const std::byte> bytes) override {
    while (!bytes.empty()) {
      const ssize_t count = write(outgoing_, bytes.data(), std::min(bytes.size(), size_t{1} << 30));
      if (count < 0 && errno != EINTR) return false;
      if (count > 0) bytes = bytes.subspan(count);
    }
    return true;
  }

  size_t receive_some(std::span<std::byte> into) override {
    ssize_t count = 0;
    while ((count = read(incoming_, into.data(), into.size())) < 0 && errno == EINTR) {
    }
    return std::max<ssize_t>(count, 0);
  }

  int finish() override {
    if (outgoing_ >= 0) close(std::exchange(outgoing_, -1));
    if (incoming_ >= 0) close(std::exchange(incoming_, -1));
    int status = 0;
    while (child_ > 0 && waitpid(child_, &status, 0) < 0 && errno == EINTR) {
    }
    child_ = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }

 private:
  int incoming_;
  int outgoing_;
  pid_t child_;
};

/// The end to read from, and the end to write to.
std::array<int, 2> make_pipe() {
  std::array<int, 2> ends{};
  checked([&] { return pipe(ends.data()); });
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  return ends;
}

}  // namespace

std::unique_ptr<Channel> Channel::to_child(const std::vector<std::string>& command) {
  std::vector<char*> words(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) words[i] = const_cast<char*>(command[i].c_str());
  const std::array<int, 2> down = make_pipe();
  const std::array<int, 2> up = make_pipe();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, down[0], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, up[1], STDOUT_FILENO);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(down[0]);
  close(up[1]);
  auto channel = std::make_unique<Pipes>(up[0], down[1], failure == 0 ? child : 0);
  if (failure != 0)
    fail(ErrorCode::Io, "cannot start '{}': {}; install it", command[0], std::generic_category().message(failure));
  return channel;
}

std::unique_ptr<Channel> Channel::to_parent(const std::string& printed) {
  const auto own = [](int descriptor) { return checked([&] { return fcntl(descriptor, F_DUPFD_CLOEXEC, 3); }); };
  auto channel = std::make_unique<Pipes>(own(STDIN_FILENO), own(STDOUT_FILENO), 0);
  const int file = checked([&] { return open(printed.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600); });
  checked([&] { return dup2(file, STDOUT_FILENO); });
  close(file);
  return channel;
}

}  // namespace plumb
