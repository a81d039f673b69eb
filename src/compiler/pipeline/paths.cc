#include "compiler/pipeline/paths.h"

#include <filesystem>

#include "compiler/files/utf8_path.h"
#include "runtime/core/text.h"

namespace plumb {

namespace fs = std::filesystem;

std::string folder_of(const std::string& path) {
  const fs::path folder = to_path(path).parent_path();
  return folder.empty() ? "." : text_of(folder);
}

std::string file_name_of(const std::string& path) { return text_of(to_path(path).filename()); }
std::string stem_of(const std::string& path) { return text_of(to_path(path).stem()); }
std::string extension_of(const std::string& path) { return lowercase(text_of(to_path(path).extension())); }

bool names_a_folder(const std::string& path) { return !path.empty() && !to_path(path).has_filename(); }
bool is_absolute(const std::string& path) { return to_path(path).has_root_directory(); }

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code missing;
  return fs::equivalent(to_path(a), to_path(b), missing);
}

bool is_same_place(const std::string& a, const std::string& b) {
  std::error_code error;
  const auto resolved = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(to_path(path), error), error);
  };
  return !a.empty() && !b.empty() && !fs::is_other(to_path(a), error) && resolved(a) == resolved(b) && !error;
}

}  // namespace plumb
