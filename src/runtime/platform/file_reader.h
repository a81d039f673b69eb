#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "runtime/platform/mapped_file.h"

namespace plumb {

class SystemFile;

/// An open regular file, read into memory that later changes to the file cannot reach. Errors name the file.
class FileReader {
 public:
  explicit FileReader(std::string path);
  /// A part of a file that the caller has opened, and may close afterwards.
  FileReader(int descriptor, uint64_t offset, uint64_t size);
  FileReader(const FileReader&) = delete;
  FileReader& operator=(const FileReader&) = delete;
  ~FileReader();

  size_t size() const { return size_; }
  /// Throws if the file has changed since it was opened, so two parts never come from two versions.
  void read(size_t offset, std::span<std::byte> into) const;
  SharedBytes read(size_t offset, size_t size) const;
  /// All of it, in place. Later changes do reach that.
  SharedBytes map() const;

 private:
  void take_status();
  void take_part(uint64_t offset, uint64_t size);

  std::string path_;
  std::unique_ptr<const SystemFile> file_;
  uint64_t whole_size_ = 0;
  uint64_t modified_ = 0;
  uint64_t start_ = 0;
  size_t size_ = 0;
};

SharedBytes read_file(const std::string& path);

/// As `allocate`, for memory that is filled at once. A large block takes huge pages where the system has them, since
/// faulting it in by small pages costs several times as much as reading the file.
std::shared_ptr<std::byte> allocate_file_buffer(size_t bytes);

}  // namespace plumb
