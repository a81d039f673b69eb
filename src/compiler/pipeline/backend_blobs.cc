#include "compiler/pipeline/backend_blobs.h"

#include <algorithm>

#include "compiler/files/fit.h"
#include "compiler/files/text.h"
#include "compiler/pipeline/accepted_sizes.h"
#include "compiler/pipeline/transform.h"
#include "runtime/core/check.h"
#include "runtime/plan/tunable.h"
#include "runtime/session/backends.h"
#include "runtime/session/blobs.h"

namespace plumb {
namespace {

/// The self-test's inputs, or else zeros of sizes that the graph accepts.
std::vector<Tensor> planning_inputs(const Network& network, const CompileOptions& options) {
  if (!network.self_test.empty()) return self_test_inputs(network.self_test);
  std::vector<Tensor> inputs;
  for (const auto& [shape, value] : accepted_inputs(network.signature, *network.graph)) {
    const TensorInfo& input = network.signature.inputs[inputs.size()];
    if (!shape) {
      fail(ErrorCode::InvalidArgument, "a backend needs the rank of input '{}'; add --shape or --self-test",
           input.name);
    }
    if (declared_extents(input) != shape) {
      warn(options, format("input '{}' has free dimensions, so backends compile ahead for {}; --shape or --self-test "
                           "sets another shape",
                           input.name, *shape));
    }
    inputs.push_back(value ? Tensor::scalar(*value) : Tensor::zeros(input.dtype, *shape));
  }
  return inputs;
}

/// Each of the others gets a warning.
std::vector<std::string> present_backends(const CompileOptions& options) {
  std::vector<std::string> present;
  std::vector<std::string> absences;
  for (const std::string& listed : options.backends) {
    const BackendInfo info = describe_backend(listed, options.load.plugins);
    if (info.available) {
      present.push_back(info.name);
    } else {
      absences.push_back(format("backend '{}' is skipped: {}", info.name, info.reason));
    }
  }
  if (present.empty()) {
    fail(ErrorCode::Device, "none of the listed backends is available to compile ahead ({}); leave out -b",
         join(absences, "; "));
  }
  for (const std::string& absence : absences) warn(options, absence);
  return present;
}

}  // namespace

BackendBlobs stored_blobs(const ModelFile& file, const std::string& model) {
  return file.is_artifact() ? file.artifact().blobs(model) : BackendBlobs();
}

BackendBlobs surviving_blobs(const ModelFile& file, const std::string& model, const CompileOptions& options) {
  BackendBlobs blobs = stored_blobs(file, model);
  if (!transforms(options)) return blobs;
  for (const BackendBlob& blob : blobs) {
    const auto renews = [&](const std::string& name) { return canonical_backend_name(name) == blob.backend; };
    if (std::any_of(options.backends.begin(), options.backends.end(), renews)) continue;
    warn(options, format("the graph changes, so what is stored for backend '{}' is left out; add -b {} to renew it",
                         blob.backend, blob.backend));
  }
  return {};
}

void add_backend_blobs(const Network& network, const CompileOptions& options, BackendBlobs& blobs) {
  if (options.backends.empty()) {
    if (options.tune)
      fail(ErrorCode::InvalidArgument, "tuning needs a backend to compile for; add -b vulkan or -b opencl");
    return;
  }
  const std::vector<std::string> backends = present_backends(options);
  const std::vector<Tensor> inputs = planning_inputs(network, options);
  SessionOptions session{.device = options.device,
                         .precision = options.precision,
                         .on_warning = options.on_warning,
                         .plugins = options.load.plugins};
  for (const std::string& name : backends) {
    session.backends = {name};
    BackendChoice choice = choose_backends(session);
    for (const std::string& warning : choice.warnings) warn(options, warning);
    if (auto* tunable = dynamic_cast<Tunable*>(choice.backends.front().get()); options.tune && tunable != nullptr) {
      tunable->start_tuning();
    } else if (options.tune) {
      warn(options, format("backend '{}' has nothing to tune", name));
    }
    std::erase_if(blobs, [&](const BackendBlob& blob) { return blob.backend == name; });
    if (auto blob = make_blob(network, std::move(choice), inputs, !network.self_test.empty())) {
      blobs.push_back(std::move(*blob));
    } else {
      warn(options, format("backend '{}' has nothing to store for model '{}'", name, network.name));
    }
    // A device's number means nothing to the next backend.
    session.device = 0;
  }
}

}  // namespace plumb
