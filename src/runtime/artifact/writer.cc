#include "runtime/artifact/writer.h"

#include <deque>
#include <functional>
#include <set>

#include "runtime/artifact/consistency.h"
#include "runtime/artifact/encode.h"
#include "runtime/core/check.h"
#include "runtime/core/limits.h"
#include "runtime/platform/atomic_file.h"

namespace plumb {
namespace {

/// Nothing is written that the reader would refuse.
void check_networks(std::span<const Network> networks) {
  if (networks.empty()) fail(ErrorCode::InvalidArgument, "an artifact needs at least one model");
  std::set<std::string_view> names;
  for (const Network& network : networks) {
    if (!names.insert(network.name).second) {
      fail(ErrorCode::InvalidArgument, "two models are named '{}'; rename one of the files", network.name);
    }
    check_consistency(network);
  }
}

void serialize(std::span<const Network> networks, std::span<const BackendBlobs> blobs,
               const std::function<void(artifact::Bytes)>& write) {
  check_networks(networks);
  artifact::ConstantPool constants;
  const std::vector<std::byte> graph = artifact::encode_graph_section(networks, constants);
  std::vector<artifact::NewSection> sections = {
      {.kind = artifact::SectionKind::Graph, .content = {graph}},
      {.kind = artifact::SectionKind::Weights, .content = constants.weights()}};
  std::deque<artifact::BlobHeader> headers;
  for (size_t model = 0; model < blobs.size(); ++model) {
    for (const BackendBlob& blob : blobs[model]) {
      const artifact::BlobHeader& header = headers.emplace_back(artifact::blob_header(model, blob.backend));
      sections.push_back({artifact::SectionKind::Blob, 0, {std::as_bytes(std::span(&header, 1)), blob.content.bytes}});
    }
  }
  std::vector<std::byte> front;
  const artifact::Pieces file = artifact::lay_out_file(sections, front);
  int64_t size = 0;
  for (const artifact::Bytes piece : file) size += std::ssize(piece);
  if (size > limits::file_bytes) {
    fail(ErrorCode::LimitExceeded, "the artifact would be past the limit of {} GiB", limits::file_bytes >> 30);
  }
  for (const artifact::Bytes piece : file) write(piece);
}

}  // namespace

void write_artifact(std::span<const Network> networks, const std::string& path, std::span<const BackendBlobs> blobs) {
  AtomicFile file(path);
  serialize(networks, blobs, [&](artifact::Bytes piece) { file.write(piece); });
  file.commit();
}

std::vector<std::byte> artifact_bytes(std::span<const Network> networks, std::span<const BackendBlobs> blobs) {
  std::vector<std::byte> bytes;
  serialize(networks, blobs, [&](artifact::Bytes piece) { bytes.insert(bytes.end(), piece.begin(), piece.end()); });
  return bytes;
}

}  // namespace plumb
