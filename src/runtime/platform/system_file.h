#pragma once

// The few calls on files that each system has its own form of. They throw std::system_error, and paths are UTF-8.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "runtime/platform/mapped_file.h"

namespace plumb {

struct FileStatus {
  enum class Kind { Regular, Folder, Other };

  Kind kind = Kind::Other;
  uint64_t size = 0;
  uint64_t modified = 0;
  std::pair<uint64_t, uint64_t> identity;  ///< The same under each of the file's names.
};

/// Nothing if there is no such file.
std::optional<FileStatus> status_of(const std::string& path);

/// Open for reading.
class SystemFile {
 public:
  explicit SystemFile(const std::string& path);
  /// Leaves the caller's descriptor open.
  explicit SystemFile(int descriptor);
  SystemFile(const SystemFile&) = delete;
  SystemFile& operator=(const SystemFile&) = delete;
  ~SystemFile();

  FileStatus status() const;
  /// Returns how many bytes it read: 0 at the end.
  size_t read_some(uint64_t offset, std::span<std::byte> into) const;
  SharedBytes map(uint64_t offset, size_t size) const;

 private:
  intptr_t handle_;
};

/// A new file that takes the place of `path` when it is committed, and otherwise vanishes. A device or a pipe is
/// written directly.
class Replacement {
 public:
  static std::unique_ptr<Replacement> of(const std::string& path);
  virtual ~Replacement() = default;

  virtual void write(std::span<const std::byte> bytes) = 0;
  virtual void commit() = 0;
};

}  // namespace plumb
