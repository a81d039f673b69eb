#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "runtime/core/format.h"
#include "runtime/platform/posix/posix.h"
#include "runtime/platform/system_file.h"

namespace plumb {
namespace {

constexpr mode_t new_file_mode = 0666;
/// macOS refuses 2 GiB.
constexpr size_t most_bytes_at_once = size_t{1} << 30;

std::string resolve_links(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> resolved(realpath(path.c_str(), nullptr), std::free);
  return resolved ? resolved.get() : path;
}

/// The bytes go to a file without a name. For as long as it needs a temporary one, this thread holds back interrupts.
class PosixReplacement final : public Replacement {
 public:
  explicit PosixReplacement(const std::string& path)
      : target_(resolve_links(path)), folder_(target_.substr(0, target_.rfind('/') + 1)) {
    struct stat existing {};
    const bool exists = stat(path.c_str(), &existing) == 0;
    if (exists && !S_ISREG(existing.st_mode)) {
      // Renaming would replace the device itself. A folder fails here.
      descriptor_ = checked([&] { return open(path.c_str(), O_WRONLY | O_CLOEXEC); });
      return;
    }
    create_unnamed();
    if (!is_unnamed_) take_temporary_name();
    // Some file systems have no permissions, so a failure is harmless.
    if (exists) fchmod(descriptor_, existing.st_mode & 0777);
  }

  ~PosixReplacement() override {
    if (descriptor_ >= 0) close(descriptor_);
    if (temporary_.empty()) return;
    unlink(temporary_.c_str());
    drop_temporary_name();
  }

  void write(std::span<const std::byte> bytes) override {
    while (!bytes.empty()) {
      const size_t size = std::min(bytes.size(), most_bytes_at_once);
      bytes = bytes.subspan(checked([&] { return ::write(descriptor_, bytes.data(), size); }));
    }
  }

  void commit() override {
    const bool replaces = is_unnamed_ || !temporary_.empty();
    if (replaces && fsync(descriptor_) != 0) throw_errno();
    // A link cannot replace a file, but a rename can.
    if (is_unnamed_) take_temporary_name();
    if (close(std::exchange(descriptor_, -1)) != 0) throw_errno();
    if (!replaces) return;
    if (rename(temporary_.c_str(), target_.c_str()) != 0) throw_errno();
    drop_temporary_name();
  }

 private:
  /// Only Linux has unnamed files, and not on NFS or FAT. Android forbids the link that would name one.
  void create_unnamed() {
#if defined(__linux__) && !defined(__ANDROID__)
    if (access("/proc/self/fd", X_OK) != 0) return;
    descriptor_ = open((folder_ + ".").c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, new_file_mode);
    is_unnamed_ = descriptor_ >= 0;
#endif
  }

  /// Creates the file under a temporary name, or gives the unnamed one such a name.
  void take_temporary_name() {
    sigset_t interrupts;
    sigemptyset(&interrupts);
    for (const int signal : interrupt_signals) sigaddset(&interrupts, signal);
    pthread_sigmask(SIG_BLOCK, &interrupts, &usual_signals_);

    const std::string unnamed = format("/proc/self/fd/{}", descriptor_);
    for (int attempt = 0;; ++attempt) {
      temporary_ = format("{}.plumb-{}-{}.tmp", folder_, getpid(), attempt);
      if (is_unnamed_) {
        if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) == 0) return;
      } else {
        descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, new_file_mode);
        if (descriptor_ >= 0) return;
      }
      if (errno == EEXIST) continue;
      drop_temporary_name();
      throw_errno();
    }
  }

  void drop_temporary_name() {
    temporary_.clear();
    pthread_sigmask(SIG_SETMASK, &usual_signals_, nullptr);
  }

  std::string target_;
  std::string folder_;  ///< Empty, or with its slash.
  std::string temporary_;
  int descriptor_ = -1;
  bool is_unnamed_ = false;
  sigset_t usual_signals_{};  ///< The thread's mask from before the temporary name.
};

}  // namespace

std::unique_ptr<Replacement> Replacement::of(const std::string& path) {
  return std::make_unique<PosixReplacement>(path);
}

}  // namespace plumb
