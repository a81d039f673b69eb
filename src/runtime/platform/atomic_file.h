#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace plumb {

class Replacement;

/// Writes a file so that its path holds either the old content or all of the new. The bytes go to a file that vanishes
/// with the process, and `commit` puts it in the target's place. Errors name the target.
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
  void flush();

  std::string path_;
  std::unique_ptr<Replacement> file_;
  std::string buffer_;
  uint64_t size_ = 0;
};

/// Writes a whole file through an `AtomicFile`.
void write_file(const std::string& path, std::span<const std::byte> bytes);
inline void write_file(const std::string& path, std::string_view text) {
  write_file(path, std::as_bytes(std::span(text)));
}

}  // namespace plumb
