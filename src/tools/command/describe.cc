#include "tools/command/describe.h"

#include "compiler/files/json.h"
#include "compiler/files/text.h"
#include "runtime/core/describe.h"
#include "tools/command/console.h"
#include "tools/report/documents.h"

namespace plumb::cli {
namespace {

/// For the integer buffers that a device fills itself.
std::string describe_bytes(const TensorInfo& info) {
  if (!info.quantization && info.dtype != DType::UInt8) return "";
  std::vector<std::string> bytes;
  for (const std::optional<int64_t>& count : report::byte_extents(info))
    bytes.push_back(count ? std::to_string(*count) : "?");
  return format("strides [{}], {} bytes", join({bytes.begin() + 1, bytes.end()}, ","), bytes[0]);
}

std::string describe_quantization(const Quantization& quantization) {
  if (quantization.scale.size() != 1)
    return format("{} scales along axis {}", quantization.scale.size(), quantization.axis.value_or(0));
  return format("scale {}, zero point {}", quantization.scale[0],
                quantization.zero_point.empty() ? 0 : quantization.zero_point[0]);
}

}  // namespace

void print_interface(const ModelInfo& model) {
  Table table("lllll");
  const auto add = [&](const char* role, const std::vector<TensorInfo>& tensors) {
    for (const TensorInfo& info : tensors) {
      const std::string name =
          info.signature_name.empty() ? info.name : format("{} ({})", info.name, info.signature_name);
      table.add({role, name, describe_type(info), info.quantization ? describe_quantization(*info.quantization) : "",
                 describe_bytes(info)});
    }
  };
  add("input", model.signature.inputs);
  add("overridable", model.signature.overridable);
  add("output", model.signature.outputs);
  table.print();
  for (const Condition& condition : model.signature.conditions) print("  condition: {}", condition.text);
  for (const std::string& change : model.interface_changes) print("  interface change: {}", change);
  for (const auto& [backend, bytes] : model.backend_blobs) print("  stored for backend {}: {} bytes", backend, bytes);
}

void add_placement(Json& document, const Placement& placement) {
  Json counts = Json::object();
  for (const auto& [backend, nodes] : placement.nodes_by_backend) {
    if (nodes > 0) counts[backend] = nodes;
  }
  document["placement"] = counts;
  document["fallbacks"] = json_array(placement.fallbacks, [](const Fallback& fallback) {
    return Json::object(
        {{"node", fallback.node}, {"op", fallback.op}, {"backend", fallback.backend}, {"reason", fallback.reason}});
  });
}

std::string describe_placement(const Placement& placement) {
  std::vector<std::string> parts;
  for (const auto& [backend, nodes] : placement.nodes_by_backend) {
    if (nodes > 0) parts.push_back(format("{} on {}", count_of(nodes, "node"), backend));
  }
  return parts.empty() ? "no nodes" : join(parts, ", ");
}

std::string step_name(const StepLabel& step) {
  constexpr size_t room = 70;
  if (step.nodes.empty()) return step.tensor;
  std::string name = step.nodes[0];
  size_t shown = 1;
  for (; shown < step.nodes.size() && name.size() + step.nodes[shown].size() < room; ++shown)
    name += ", " + step.nodes[shown];
  return shown < step.nodes.size() ? format("{} and {} more", name, step.nodes.size() - shown) : name;
}

}  // namespace plumb::cli
