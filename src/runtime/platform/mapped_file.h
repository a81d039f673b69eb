#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace plumb {

/// Read-only bytes, and whatever keeps them alive.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
};

/// Maps a whole regular file. Its errors name the file.
SharedBytes map_file(const std::string& path);

}  // namespace plumb
