#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace plumb {

/// A model's file: at a path, or in memory that outlives this.
struct ModelSource {
  std::string path;
  std::span<const std::byte> bytes;
  bool is_in_memory = false;

  ModelSource(std::string file) : path(std::move(file)) {}
  ModelSource(std::span<const std::byte> content) : bytes(content), is_in_memory(true) {}
};

}  // namespace plumb
