#include "compiler/files/folder.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>

#include "compiler/files/json.h"
#include "compiler/files/npy.h"
#include "compiler/files/text.h"
#include "compiler/files/utf8_path.h"
#include "runtime/core/check.h"
#include "runtime/core/text.h"
#include "runtime/platform/atomic_file.h"
#include "runtime/platform/overwrite_guard.h"

namespace plumb {
namespace {

namespace fs = std::filesystem;

constexpr size_t longest_stem = 100;

/// Pads each run of digits to one width, so that text order becomes numeric order.
std::string natural_key(std::string_view name) {
  constexpr size_t width = 20;
  std::string key;
  while (!name.empty()) {
    const size_t digits = std::min(name.find_first_not_of("0123456789"), name.size());
    if (digits > 0 && digits < width) key.append(width - digits, '0');
    key += name.substr(0, std::max<size_t>(digits, 1));
    name.remove_prefix(std::max<size_t>(digits, 1));
  }
  return key;
}

bool is_windows_device(const std::string& stem) {
  const std::string base = lowercase(stem.substr(0, stem.find('.')));
  const bool numbered =
      base.size() == 4 && std::isdigit(base[3]) != 0 && (base.starts_with("com") || base.starts_with("lpt"));
  return numbered || base == "con" || base == "prn" || base == "aux" || base == "nul";
}

std::string safe_stem(const std::string& name) {
  std::string stem = name.substr(0, longest_stem);
  for (char& letter : stem) {
    const bool plain = std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '.' || letter == '-';
    if (!plain) letter = '_';
  }
  if (stem.empty() || stem[0] == '.' || stem[0] == '-' || is_windows_device(stem)) stem.insert(stem.begin(), '_');
  return stem;
}

std::vector<std::string> list_entries(const std::string& folder, bool folders) {
  std::set<std::pair<std::string, std::string>> ordered;
  std::error_code error;
  for (fs::directory_iterator entry(to_path(folder), error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = text_of(entry->path().filename());
    const std::string path = text_of(entry->path());
    if (name.starts_with('.') || lowercase(name) == "thumbs.db" || is_folder(path) != folders) continue;
    ordered.emplace(natural_key(name), path);
  }
  if (error) fail(ErrorCode::Io, "cannot list '{}': {}", folder, error.message());
  std::vector<std::string> paths;
  paths.reserve(ordered.size());
  for (const auto& [key, path] : ordered) paths.push_back(path);
  return paths;
}

}  // namespace

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(to_path(path), ignored);
}

bool path_exists(const std::string& path) {
  std::error_code ignored;
  return fs::exists(to_path(path), ignored);
}

std::vector<std::string> list_files(const std::string& folder) { return list_entries(folder, false); }
std::vector<std::string> list_folders(const std::string& folder) { return list_entries(folder, true); }

void create_folder(const std::string& folder) {
  std::error_code error;
  fs::create_directories(to_path(folder), error);
  if (error) fail(ErrorCode::Io, "cannot create the folder '{}': {}", folder, error.message());
}

std::string loose_name(const std::string& name) {
  std::string loose = lowercase(name);
  std::replace_if(
      loose.begin(), loose.end(), [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return std::string(trim(loose, "_"));
}

std::string FileNamer::next(const std::string& name) {
  std::string stem = safe_stem(name);
  while (!taken_.insert(lowercase(stem)).second) stem += format("_{}", taken_.size());
  return stem;
}

std::vector<std::string> safe_file_names(const std::vector<std::string>& names) {
  std::vector<std::string> files;
  files.reserve(names.size());
  FileNamer namer;
  for (const std::string& name : names) files.push_back(namer.next(name) + ".npy");
  return files;
}

void write_array_folder(const std::string& folder, const NamedArrays& arrays) {
  create_folder(folder);
  std::vector<std::string> names;
  for (const NamedArray& array : arrays) names.push_back(array.name);
  const std::vector<std::string> files = safe_file_names(names);
  const auto inside = [&](const std::string& file) { return text_of(to_path(folder) / file); };
  // All or none, so that the folder never mixes two runs.
  for (const std::string& file : files) OverwriteGuard::check_writable(inside(file));
  OverwriteGuard::check_writable(inside("index.json"));
  Json index = Json::object();
  for (size_t i = 0; i < arrays.size(); ++i) {
    write_npy(inside(files[i]), arrays[i].tensor);
    index[names[i]] = files[i];
  }
  write_file(inside("index.json"), json_text(index) + "\n");
}

}  // namespace plumb
