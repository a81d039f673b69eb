#pragma once

// The optional sections in which backends keep what they compiled. See docs/internals/file-format.md.

#include <array>
#include <string>
#include <vector>

#include "runtime/artifact/container.h"
#include "runtime/platform/mapped_file.h"

namespace plumb {

/// What one backend stored for one model. Only that backend knows what the bytes mean.
struct BackendBlob {
  std::string backend;
  SharedBytes content;
  /// For a blob from a file: its whole section, and the hash that the section should have.
  artifact::Bytes section;
  uint64_t hash = 0;

  /// Reads all of it.
  bool is_intact() const;
};

using BackendBlobs = std::vector<BackendBlob>;

namespace artifact {

/// What a blob's section begins with.
struct BlobHeader {
  uint32_t model = 0;
  std::array<char, alignment - sizeof(uint32_t)> backend{};
};

BlobHeader blob_header(size_t model, const std::string& backend);

/// The blobs of the model at that position, unread.
BackendBlobs find_blobs(const Container& container, size_t model, const SharedBytes& file);

}  // namespace artifact
}  // namespace plumb
