#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace plumb {

constexpr int interrupt_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

/// Writes a file so that its path holds either the old content or all of the new. The bytes go to a file without a
/// name, which vanishes with the process however that ends, and `commit` puts it in the target's place. For as long as
/// it needs a temporary name, this thread holds back interrupts. Errors name the target.
///
/// A symbolic link is followed and kept. A device or a pipe, such as /dev/null, is written directly. A file under an
/// `OverwriteGuard` is refused.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  /// The bytes written so far.
  uint64_t size() const { return size_; }
  void commit();

 private:
  bool create_unnamed();
  /// Creates the file under a temporary name, or gives the unnamed one such a name.
  void take_temporary_name();
  void drop_temporary_name();
  void flush();
  void write_through(std::span<const std::byte> bytes);
  [[noreturn]] void fail_with_errno() const;

  std::string path_;
  std::string target_;  ///< `path_` with links resolved.
  std::string temporary_;
  std::string buffer_;
  int descriptor_ = -1;
  bool is_unnamed_ = false;
  sigset_t usual_signals_{};  ///< The thread's mask from before the temporary name.
  uint64_t size_ = 0;
};

/// Writes a whole file through an `AtomicFile`.
void write_file(const std::string& path, std::span<const std::byte> bytes);
inline void write_file(const std::string& path, std::string_view text) {
  write_file(path, std::as_bytes(std::span(text)));
}

}  // namespace plumb
