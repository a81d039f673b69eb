#pragma once

#include <set>
#include <string>
#include <vector>

#include "compiler/files/named_array.h"

namespace plumb {

bool is_folder(const std::string& path);
bool path_exists(const std::string& path);

/// The files directly inside `folder`, hidden ones aside, ordered by name with numbers by value: 2.png precedes 10.png.
std::vector<std::string> list_files(const std::string& folder);
/// The same for folders.
std::vector<std::string> list_folders(const std::string& folder);
void create_folder(const std::string& folder);

/// What is left of a tensor's name in other tools' file names: lower case, with '_' for all but letters and digits.
std::string loose_name(const std::string& name);

/// Makes file names, without an extension, that are safe on any file system and differ even where case is ignored.
class FileNamer {
 public:
  std::string next(const std::string& name);

 private:
  std::set<std::string> taken_;
};

/// One `.npy` file name for each of `names`, from a `FileNamer`.
std::vector<std::string> safe_file_names(const std::vector<std::string>& names);

/// Writes one `.npy` file per array, then `index.json`, which maps names to files. Creates the folder if need be.
void write_array_folder(const std::string& folder, const NamedArrays& arrays);

}  // namespace plumb
