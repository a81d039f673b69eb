#pragma once

#include <string>

namespace plumb {

/// "." for a bare name.
std::string folder_of(const std::string& path);
/// Whether it ends in a separator.
bool names_a_folder(const std::string& path);
bool is_absolute(const std::string& path);
std::string file_name_of(const std::string& path);
std::string stem_of(const std::string& path);
/// With its dot, in lower case.
std::string extension_of(const std::string& path);
/// Whether both exist and are one file, under whatever names.
bool is_same_file(const std::string& a, const std::string& b);
/// Whether writing one would replace the other, even if neither exists yet. Devices are never replaced.
bool is_same_place(const std::string& a, const std::string& b);

}  // namespace plumb
