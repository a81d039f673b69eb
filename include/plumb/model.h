#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "plumb/export.h"
#include "plumb/provenance.h"
#include "plumb/signature.h"
#include "plumb/tensor.h"

namespace plumb {

using NamedTensors = std::map<std::string, Tensor>;

/// An optimised graph and its weights. It is immutable and cheap to copy, and any number of threads may share it.
class PLUMB_API Model {
 public:
  /// `Artifact::open(path).model(name)`. `name` may be empty if the file holds only one model.
  /// Source files such as ONNX need `load_model` from the compiler library.
  static Model open(const std::string& path, const std::string& name = {});

  const std::string& name() const;
  const Signature& signature() const;
  const Provenance& provenance() const;
  /// What explicit options changed in the source's interface, a sentence each.
  const std::vector<std::string>& interface_changes() const;

  /// Checks named inputs and puts them in the positional order that `Session` takes.
  std::vector<Tensor> arrange_inputs(const NamedTensors& inputs) const;

 private:
  friend struct ApiAccess;
  struct State;

  explicit Model(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

/// An open `.plumb` file, which holds one or several named models. Its models may outlive it.
class PLUMB_API Artifact {
 public:
  /// Reads the file and checks its hashes. What happens to the file afterwards changes nothing.
  static Artifact open(const std::string& path);
  /// For very large or shared models: uses the file's pages in place, and does not check the weights. Nobody may write
  /// into the file while it is in use; replace it by renaming.
  static Artifact map(const std::string& path);
  /// `open` and `map` for a part of an open file, such as an asset in an APK. The descriptor stays the caller's. A part
  /// that does not start at a multiple of 64 bytes is copied, not mapped.
  static Artifact open_descriptor(int descriptor, std::uint64_t offset, std::uint64_t size);
  static Artifact map_descriptor(int descriptor, std::uint64_t offset, std::uint64_t size);
  /// Checks the hashes. Copies `bytes`, unless `owner` keeps them alive and they are aligned to 64 bytes.
  static Artifact from_bytes(std::span<const std::byte> bytes, std::shared_ptr<const void> owner = nullptr);

  std::vector<std::string> model_names() const;
  /// `name` may be empty if there is only one model.
  Model model(const std::string& name = {}) const;

  /// Reads every section, which `map` does not, and throws if one differs from what was written.
  void check_weights() const;

 private:
  struct State;

  explicit Artifact(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

}  // namespace plumb
