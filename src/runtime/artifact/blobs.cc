#include "runtime/artifact/blobs.h"

#include <algorithm>
#include <cstring>

#include "runtime/artifact/hash.h"
#include "runtime/core/check.h"

namespace plumb {

bool BackendBlob::is_intact() const { return section.empty() || hash_bytes(section) == hash; }

namespace artifact {

static_assert(sizeof(BlobHeader) == alignment);

BlobHeader blob_header(size_t model, const std::string& backend) {
  BlobHeader header{static_cast<uint32_t>(model)};
  require(backend.size() <= header.backend.size(), "the name of backend '{}' is too long to store", backend);
  std::copy(backend.begin(), backend.end(), header.backend.begin());
  return header;
}

BackendBlobs find_blobs(const Container& container, size_t model, const SharedBytes& file) {
  BackendBlobs blobs;
  for (const SectionEntry& entry : container.table()) {
    if (entry.kind != SectionKind::Blob || entry.size < sizeof(BlobHeader)) continue;
    const Bytes section = file.bytes.subspan(entry.offset, entry.size);
    BlobHeader header;
    std::memcpy(&header, section.data(), sizeof header);
    if (header.model != model) continue;
    const std::string backend(header.backend.begin(), std::find(header.backend.begin(), header.backend.end(), '\0'));
    blobs.push_back({backend, {section.subspan(sizeof header), file.owner}, section, entry.hash});
  }
  return blobs;
}

}  // namespace artifact
}  // namespace plumb
