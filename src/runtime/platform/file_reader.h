#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "runtime/platform/mapped_file.h"

namespace plumb {

/// An open regular file, read into memory that later changes to the file cannot reach. Errors name the file.
class FileReader {
 public:
  explicit FileReader(std::string path);
  FileReader(const FileReader&) = delete;
  FileReader& operator=(const FileReader&) = delete;
  ~FileReader();

  size_t size() const { return size_; }
  /// Throws if the file has changed since it was opened, so two parts never come from two versions.
  void read(size_t offset, std::span<std::byte> into) const;
  SharedBytes read(size_t offset, size_t size) const;

 private:
  friend SharedBytes map_file(const std::string& path);

  [[noreturn]] void refuse(const char* reason) const;
  [[noreturn]] void refuse_with_errno() const;

  std::string path_;
  int descriptor_ = -1;
  size_t size_ = 0;
  int64_t modified_ns_ = 0;
};

SharedBytes read_file(const std::string& path);

/// As `allocate`, for memory that is filled at once. A large block takes huge pages where the system has them, since
/// faulting it in by small pages costs several times as much as reading the file.
std::shared_ptr<std::byte> allocate_file_buffer(size_t bytes);

}  // namespace plumb
