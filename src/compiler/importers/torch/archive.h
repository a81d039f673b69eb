#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "plumb/tensor.h"

namespace plumb::torch {

/// The members of a .pt2 file, which is a zip file with one folder. Paths start inside that folder.
class Archive {
 public:
  explicit Archive(std::span<const std::byte> bytes);
  ~Archive();

  bool has(const std::string& path) const;
  /// The bytes of a member, as a vector of uint8.
  Tensor read(const std::string& path) const;
  /// The names of the exported programs.
  std::vector<std::string> programs() const;

 private:
  struct Members;
  std::unique_ptr<Members> members_;
};

}  // namespace plumb::torch
