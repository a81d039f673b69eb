#include "artifact/reader.h"

#include <algorithm>

#include "artifact/consistency.h"
#include "artifact/decode.h"
#include "core/check.h"
#include "core/memory.h"
#include "core/text.h"

namespace plumb {
namespace {

static_assert(memory_alignment % artifact::alignment == 0);

SharedBytes owned_and_aligned(SharedBytes file) {
  if (file.owner && reinterpret_cast<uintptr_t>(file.bytes.data()) % artifact::alignment == 0) return file;
  const std::shared_ptr<std::byte> copy = allocate(file.bytes.size());
  std::copy(file.bytes.begin(), file.bytes.end(), copy.get());
  return {{copy.get(), file.bytes.size()}, copy};
}

}  // namespace

ArtifactReader::ArtifactReader(SharedBytes file)
    : file_(owned_and_aligned(std::move(file))),
      container_(file_.bytes),
      graph_section_(container_.checked_section(artifact::SectionKind::Graph)),
      names_(artifact::verify_graph_section(graph_section_)) {}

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
