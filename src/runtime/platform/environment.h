#pragma once

#include <optional>
#include <string>

namespace plumb {

/// Nothing if it is unset or empty.
std::optional<std::string> environment_variable(const char* name);
/// $PLUMB_CACHE_DIR, or else Plumb's place in the user's cache folder. Empty if there is neither.
std::string cache_folder();

bool file_exists(const std::string& path);
/// For the user alone. A failure shows when the file is written.
void make_parent_folders(const std::string& path);

bool stderr_is_terminal();

}  // namespace plumb
