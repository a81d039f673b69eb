#include "support/scratch_folder.h"

#include <algorithm>
#include <filesystem>
#include <random>

#include "runtime/core/format.h"
#include "runtime/platform/atomic_file.h"
#include "runtime/platform/mapped_file.h"

namespace plumb::test {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() {
  do {
    root_ = (fs::temp_directory_path() / format("plumb-test-{}", std::random_device()())).string();
  } while (!fs::create_directory(root_));
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(root_, ignored);
}

std::string ScratchFolder::write(const std::string& name, std::string_view content) const {
  write_file(path(name), content);
  return path(name);
}

std::string ScratchFolder::read(const std::string& name) const { return read_file(path(name)); }

std::vector<std::string> ScratchFolder::names() const {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(root_))
    names.push_back(entry.path().filename().string());
  std::sort(names.begin(), names.end());
  return names;
}

std::string read_file(const std::string& path) {
  const SharedBytes file = map_file(path);
  return {reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()};
}

}  // namespace plumb::test
