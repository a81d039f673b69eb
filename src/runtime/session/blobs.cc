#include "runtime/session/blobs.h"

#include "runtime/core/check.h"
#include "runtime/plan/executor.h"
#include "runtime/session/inputs.h"

namespace plumb {

void hand_out_blobs(const BackendBlobs& blobs, bool trusted, BackendChoice& choice) {
  for (const std::unique_ptr<Backend>& backend : choice.backends) {
    for (const BackendBlob& blob : blobs) {
      if (blob.backend != backend->name()) continue;
      if (!trusted) {
        choice.warnings.push_back(
            format("backend '{}' does not use the code that the artifact stores for it; if you "
                   "trust the file, the option `trusted` (--trusted) allows it",
                   blob.backend));
        continue;
      }
      const std::optional<std::string> fault = blob.is_intact() ? backend->use_blob(blob.content) : "it is damaged";
      if (!fault) continue;
      choice.warnings.push_back(
          format("backend '{}' does not use what the artifact stores for it: {}; `plumb compile -b {}` renews it",
                 blob.backend, *fault, blob.backend));
    }
  }
}

std::optional<BackendBlob> make_blob(const Network& network, BackendChoice choice, std::span<const Tensor> inputs,
                                     bool run) {
  Backend& backend = *choice.backends.front();
  if (!backend.start_blob()) return std::nullopt;
  Executor executor(network.graph, std::move(choice.backends));
  const std::vector<Tensor> all_inputs = graph_inputs(network, inputs);
  if (run) {
    std::vector<Tensor> outputs(network.graph->outputs().size());
    executor.run(all_inputs, outputs);
  } else {
    executor.prepare(all_inputs);
  }
  const auto bytes = std::make_shared<const std::vector<std::byte>>(backend.finish_blob());
  if (bytes->empty()) return std::nullopt;
  return BackendBlob{std::string(backend.name()), {*bytes, bytes}};
}

}  // namespace plumb
