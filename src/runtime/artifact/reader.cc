#include "runtime/artifact/reader.h"

#include <algorithm>

#include "runtime/artifact/consistency.h"
#include "runtime/artifact/decode.h"
#include "runtime/artifact/hash.h"
#include "runtime/core/check.h"
#include "runtime/core/memory.h"
#include "runtime/core/text.h"

namespace plumb {
namespace {

static_assert(memory_alignment % artifact::alignment == 0);

SharedBytes owned_and_aligned(SharedBytes file) {
  if (file.owner && reinterpret_cast<uintptr_t>(file.bytes.data()) % artifact::alignment == 0) return file;
  const std::shared_ptr<std::byte> copy = allocate_file_buffer(file.bytes.size());
  std::copy(file.bytes.begin(), file.bytes.end(), copy.get());
  return {{copy.get(), file.bytes.size()}, copy};
}

}  // namespace

ArtifactReader::ArtifactReader(SharedBytes file)
    : file_(owned_and_aligned(std::move(file))),
      container_(file_.bytes),
      graph_section_(container_.checked_section(artifact::SectionKind::Graph)),
      names_(artifact::verify_graph_section(graph_section_)) {}

ArtifactReader ArtifactReader::checked(SharedBytes file) {
  ArtifactReader reader(std::move(file));
  reader.container_.checked_section(artifact::SectionKind::Weights);
  return reader;
}

ArtifactReader ArtifactReader::read(const FileReader& file) {
  std::shared_ptr<std::byte> memory = allocate_file_buffer(file.size());
  const std::span<std::byte> bytes(memory.get(), file.size());
  size_t filled = 0;
  const auto fill_up_to = [&](size_t end) {
    if (end > filled) file.read(filled, bytes.first(end).subspan(filled));
    filled = std::max(filled, end);
  };

  fill_up_to(
      std::min(bytes.size(), sizeof(artifact::Header) + artifact::most_sections * sizeof(artifact::SectionEntry)));
  const artifact::SectionEntry weights = artifact::Container(bytes).find(artifact::SectionKind::Weights);
  const auto fill = [&](std::span<std::byte> piece) { fill_up_to(piece.data() + piece.size() - bytes.data()); };
  artifact::check_hash(weights, hash_while_filling(bytes.subspan(weights.offset, weights.size), fill));
  fill_up_to(bytes.size());
  return ArtifactReader({bytes, std::move(memory)});
}

Network ArtifactReader::network(const std::string& name) const {
  const SharedBytes weights{container_.section(artifact::SectionKind::Weights), file_.owner};
  Network network = artifact::decode_network(graph_section_, index_of(name), weights);
  check_consistency(network);
  return network;
}

size_t ArtifactReader::index_of(const std::string& name) const {
  if (name.empty() && names_.size() == 1) return 0;
  const auto found = std::find(names_.begin(), names_.end(), name);
  if (found != names_.end()) return found - names_.begin();
  if (name.empty()) {
    fail(ErrorCode::InvalidArgument, "it holds the models {}; pick one by name (--model-name)", quoted_list(names_));
  }
  fail(ErrorCode::InvalidArgument, "it has no model named '{}', only {}", name, quoted_list(names_));
}

}  // namespace plumb
