#pragma once

#include "compiler/importers/torch/archive.h"
#include "compiler/importers/torch/program.h"

namespace plumb::torch {

/// The parameters, buffers and constants of one program.
class Weights {
 public:
  Weights(const Archive& archive, const std::string& program);

  /// By its name in the module. Throws `Unsupported` for one that only Python can read.
  Tensor get(const std::string& path);

 private:
  const Archive& archive_;
  std::map<std::string, Payload> payloads_;
  /// Several tensors may be views of one member.
  std::map<std::string, Tensor> storages_;
  int64_t bytes_made_ = 0;
};

}  // namespace plumb::torch
