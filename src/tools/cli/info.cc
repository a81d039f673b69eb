#include <algorithm>

#include "compiler/files/json.h"
#include "runtime/backends/cpu/parts.h"
#include "runtime/graph/decoder.h"
#include "runtime/session/model_access.h"
#include "tools/cli/int8_report.h"
#include "tools/command/console.h"
#include "tools/command/describe.h"
#include "tools/command/setup.h"
#include "tools/report/documents.h"

namespace plumb::cli {
namespace {

void print_operators(const ModelInfo& model) {
  std::vector<std::pair<std::string, int64_t>> counts(model.operator_counts.begin(), model.operator_counts.end());
  std::stable_sort(counts.begin(), counts.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  Table table("rl");
  int64_t total = 0;
  for (const auto& [op, count] : counts) {
    table.add({std::to_string(count), op});
    total += count;
  }
  print_line();
  print("operators ({})", count_of(total, "node"));
  table.print();
}

void print_provenance(const Provenance& provenance) {
  Table table("ll");
  table.add({"source", format("{} ({})", provenance.source_file, provenance.source_format)});
  table.add({"hash", provenance.source_hash});
  table.add({"Plumb", provenance.plumb_version});
  for (const auto& [option, value] : provenance.options) table.add({option, value});
  print_line();
  print("provenance");
  table.print();
}

void print_unsupported(const std::vector<UnsupportedNode>& nodes) {
  print_line();
  if (nodes.empty()) {
    print("Plumb can run every node.");
    return;
  }
  print("unsupported ({})", count_of(nodes.size(), "node"));
  Table table("lll");
  for (const UnsupportedNode& node : nodes) table.add({node.op, node.node, node.reason});
  table.print();
}

void print_parts(const Options& options, const FileInfo& file) {
  std::set<std::string> parts;
  LoadOptions load = load_options(options);
  for (const ModelInfo& model : file.models) {
    load.model_name = model.name;
    const Model loaded = load_model(options.model, load);
    const Network& network = network_of(loaded);
    parts.merge(parts_needed(*network.graph));
    if (!network.decoder) continue;
    parts.emplace("generator");
    parts.merge(parts_needed(*network.decoder->step));
    if (network.decoder->listen) parts.merge(parts_needed(*network.decoder->listen));
  }
  if (options.json) return print_json(Json::object({{"parts", parts}}));
  for (const std::string& part : parts) print_line(part);
}

}  // namespace

Status info_command(const Options& options) {
  const FileInfo file = inspect(options.model, narrowing_load_options(options, options.model));
  if (options.parts) {
    print_parts(options, file);
    return Status::Success;
  }
  if (options.json) {
    print_json(report::file_json(file));
    return Status::Success;
  }
  for (const ModelInfo& model : file.models) {
    if (&model != &file.models.front()) print_line();
    print("model {} ({})", model.name, file.format);
    print_interface(model);
    print_operators(model);
    if (model.provenance.int8) print_int8(*model.provenance.int8);
    print_provenance(model.provenance);
    print_unsupported(model.unsupported);
  }
  return Status::Success;
}

}  // namespace plumb::cli
