#pragma once

#include <span>
#include <string>
#include <string_view>

namespace plumb {

/// Changes only ASCII letters.
std::string lowercase(std::string_view text);
/// "'a', 'b', 'c'".
std::string quoted_list(std::span<const std::string> names);
/// The choice that the fewest edits lead to, whatever the letter case. Empty if there are none.
std::string nearest_name(std::string_view name, std::span<const std::string> choices);

}  // namespace plumb
