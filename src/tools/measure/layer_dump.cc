#include "tools/measure/layer_dump.h"

#include <set>

#include "compiler/files/folder.h"
#include "compiler/files/json.h"
#include "compiler/files/npy.h"
#include "runtime/core/format.h"
#include "runtime/platform/atomic_file.h"

namespace plumb {
namespace {

/// Writes each tensor as it comes, so that a dump needs no more memory than a run.
class DumpWriter {
 public:
  explicit DumpWriter(std::string folder) : folder_(std::move(folder)) { create_folder(folder_); }

  void write(const std::string& name, const Tensor& tensor, const char* status, const Layer* layer = nullptr) {
    if (!listed_.insert(name).second) return;
    const std::string file = namer_.next(name) + ".npy";
    write_npy(format("{}/{}", folder_, file), tensor);
    index_[name] = file;
    Json entry = Json::object({{"name", name},
                               {"status", status},
                               {"file", file},
                               {"dtype", to_string(tensor.dtype())},
                               {"shape", tensor.shape()}});
    if (layer != nullptr) {
      entry["op"] = layer->op;
      entry["nodes"] = layer->nodes;
      entry["backend"] = layer->backend;
      entry["kernel"] = layer->kernel;
    }
    entries_.push_back(std::move(entry));
  }

  void finish(const std::vector<std::string>& source_names) {
    for (const std::string& name : source_names) {
      if (listed_.insert(name).second) entries_.push_back(Json::object({{"name", name}, {"status", "folded"}}));
    }
    write_file(folder_ + "/layers.json", json_text(entries_) + "\n");
    write_file(folder_ + "/index.json", json_text(index_) + "\n");
  }

 private:
  std::string folder_;
  FileNamer namer_;
  std::set<std::string> listed_;
  Json index_ = Json::object();
  Json::array_t entries_;
};

}  // namespace

std::vector<Tensor> dump_layers(Session& session, const std::vector<Tensor>& inputs, const std::string& folder,
                                const std::vector<std::string>& source_names) {
  const Signature& signature = session.model().signature();
  DumpWriter writer(folder);
  for (size_t i = 0; i < signature.inputs.size(); ++i) writer.write(signature.inputs[i].name, inputs.at(i), "input");
  const auto write_outputs = [&](const Layer& layer) {
    for (const bool recomputed : {true, false}) {
      for (const LayerTensor& output : layer.outputs) {
        if (output.recomputed == recomputed)
          writer.write(output.name, output.tensor, recomputed ? "recomputed" : "computed", &layer);
      }
    }
  };
  std::vector<Tensor> outputs = session.run_layers(inputs, {.after = write_outputs, .recompute_fused = true});
  for (size_t i = 0; i < outputs.size(); ++i) writer.write(signature.outputs[i].name, outputs[i], "computed");
  writer.finish(source_names);
  return outputs;
}

}  // namespace plumb
