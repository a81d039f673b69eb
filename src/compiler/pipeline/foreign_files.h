#pragma once

// Files that people give as models and that Plumb cannot read. Each is named for what it is, with the way out.

#include <cstddef>
#include <span>
#include <string>

namespace plumb {

/// Throws if the content shows such a file.
void refuse_foreign_content(std::span<const std::byte> bytes);

/// Throws if the extension belongs to such a file. This is for the kinds that have no magic.
void refuse_foreign_extension(const std::string& path);

}  // namespace plumb
