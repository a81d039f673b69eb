#include "compiler/pipeline/paths.h"

#include <filesystem>

#include "runtime/core/text.h"

namespace plumb {

namespace fs = std::filesystem;

std::string folder_of(const std::string& path) {
  const fs::path folder = fs::path(path).parent_path();
  return folder.empty() ? "." : folder.string();
}

std::string file_name_of(const std::string& path) { return fs::path(path).filename().string(); }
std::string stem_of(const std::string& path) { return fs::path(path).stem().string(); }
std::string extension_of(const std::string& path) { return lowercase(fs::path(path).extension().string()); }

bool names_a_folder(const std::string& path) { return !path.empty() && !fs::path(path).has_filename(); }
bool is_absolute(const std::string& path) { return fs::path(path).has_root_directory(); }

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code missing;
  return fs::equivalent(a, b, missing);
}

bool is_same_place(const std::string& a, const std::string& b) {
  std::error_code error;
  const auto resolved = [&](const std::string& path) { return fs::weakly_canonical(fs::absolute(path, error), error); };
  return !a.empty() && !b.empty() && !fs::is_other(a, error) && resolved(a) == resolved(b) && !error;
}

}  // namespace plumb
