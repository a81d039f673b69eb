#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace plumb::test {

/// A new, empty folder that is removed with its content at the end of a test.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::string path(const std::string& name) const { return root_ + "/" + name; }
  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view content) const;
  std::string read(const std::string& name) const;
  /// Sorted, with hidden files too.
  std::vector<std::string> names() const;

 private:
  std::string root_;
};

std::string read_file(const std::string& path);

}  // namespace plumb::test
