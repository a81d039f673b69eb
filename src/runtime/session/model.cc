#include "plumb/model.h"

#include "runtime/artifact/reader.h"
#include "runtime/backends/cpu/parts.h"
#include "runtime/core/build_parts.h"
#include "runtime/session/edge.h"
#include "runtime/session/inputs.h"
#include "runtime/session/model_access.h"

namespace plumb {

struct PLUMB_HIDDEN Model::State {
  Network network;
  BackendBlobs blobs;
};

// The private constructors are inline so that the shared libraries do not export them.
inline Model::Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Model Model::open(const std::string& path, const std::string& name) { return Artifact::open(path).model(name); }

const std::string& Model::name() const { return state_->network.name; }
const Signature& Model::signature() const { return state_->network.signature; }
const Provenance& Model::provenance() const { return state_->network.provenance; }
const std::vector<std::string>& Model::interface_changes() const { return state_->network.interface_changes; }

std::vector<Tensor> Model::arrange_inputs(const NamedTensors& inputs) const {
  return guarded([&] { return positional_inputs(state_->network, inputs); });
}

Model ApiAccess::make_model(Network network, BackendBlobs blobs) {
  if (is_selective_build) require_parts(*network.graph);
  return Model(std::make_shared<const Model::State>(Model::State{std::move(network), std::move(blobs)}));
}
const Network& ApiAccess::network(const Model& model) { return model.state_->network; }
const BackendBlobs& ApiAccess::blobs(const Model& model) { return model.state_->blobs; }

Model make_model(Network network, BackendBlobs blobs) {
  return ApiAccess::make_model(std::move(network), std::move(blobs));
}
const Network& network_of(const Model& model) { return ApiAccess::network(model); }
const BackendBlobs& blobs_of(const Model& model) { return ApiAccess::blobs(model); }

struct PLUMB_HIDDEN Artifact::State {
  std::string path;  ///< Empty for bytes in memory.
  ArtifactReader reader;

  [[gnu::noinline]] static std::shared_ptr<const State> of(const std::string& path, ArtifactReader&& reader) {
    return std::make_shared<State>(State{path, std::move(reader)});
  }
};

inline Artifact::Artifact(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Artifact Artifact::open(const std::string& path) {
  return guarded(path, [&] { return Artifact(State::of(path, ArtifactReader::read(FileReader(path)))); });
}

Artifact Artifact::map(const std::string& path) {
  return guarded(path, [&] { return Artifact(State::of(path, ArtifactReader(map_file(path)))); });
}

Artifact Artifact::open_descriptor(int descriptor, uint64_t offset, uint64_t size) {
  return guarded([&] { return Artifact(State::of({}, ArtifactReader::read(FileReader(descriptor, offset, size)))); });
}

Artifact Artifact::map_descriptor(int descriptor, uint64_t offset, uint64_t size) {
  return guarded([&] { return Artifact(State::of({}, ArtifactReader(FileReader(descriptor, offset, size).map()))); });
}

Artifact Artifact::from_bytes(std::span<const std::byte> bytes, std::shared_ptr<const void> owner) {
  return guarded([&] { return Artifact(State::of({}, ArtifactReader::checked({bytes, std::move(owner)}))); });
}

std::vector<std::string> Artifact::model_names() const {
  return guarded([&] { return state_->reader.names(); });
}

Model Artifact::model(const std::string& name) const {
  return guarded(state_->path, [&] { return make_model(state_->reader.network(name), state_->reader.blobs(name)); });
}

void Artifact::check_weights() const {
  guarded(state_->path, [&] { state_->reader.check_weights(); });
}

}  // namespace plumb
