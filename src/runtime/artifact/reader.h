#pragma once

#include <string>
#include <vector>

#include "runtime/artifact/blobs.h"
#include "runtime/artifact/container.h"
#include "runtime/graph/network.h"
#include "runtime/platform/file_reader.h"

namespace plumb {

/// An open `.plumb` file. The caller puts the file's name in errors.
class ArtifactReader {
 public:
  /// Uses the bytes in place if they have an owner and are aligned, and otherwise copies them. It reads no weights.
  explicit ArtifactReader(SharedBytes file);
  /// These two also check the weights. A backend's blob is checked when it is used, since a model runs without it.
  static ArtifactReader checked(SharedBytes file);
  static ArtifactReader read(const FileReader& file);

  const std::vector<std::string>& names() const { return names_; }
  /// `name` may be empty if there is only one model. The network keeps the file's bytes alive.
  Network network(const std::string& name) const;
  BackendBlobs blobs(const std::string& name) const { return artifact::find_blobs(container_, index_of(name), file_); }
  void check_weights() const { container_.check_all_sections(); }

 private:
  size_t index_of(const std::string& name) const;

  SharedBytes file_;
  artifact::Container container_;
  artifact::Bytes graph_section_;
  std::vector<std::string> names_;
};

}  // namespace plumb
