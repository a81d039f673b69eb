#include "cli/describe.h"

#include "api/internal.h"
#include "cli/console.h"
#include "cli/int8_report.h"
#include "io/text.h"

namespace plumb::cli {
namespace {

Json dimension_json(const Dimension& dimension) {
  if (dimension.size >= 0) return dimension.size;
  return dimension.symbol.empty() ? Json() : Json(dimension.symbol);
}

/// The bytes of the whole tensor, then of one step along each axis. Absent where a free dimension decides it.
std::vector<std::optional<int64_t>> byte_extents(const TensorInfo& info) {
  if (!info.shape) return {std::nullopt};
  std::vector<std::optional<int64_t>> bytes(info.shape->size() + 1);
  auto product = static_cast<int64_t>(size_of(info.dtype));
  bytes.back() = product;
  for (size_t axis = info.shape->size(); axis-- > 0;) {
    const int64_t extent = (*info.shape)[axis].size;
    if (extent < 0 || __builtin_mul_overflow(product, extent, &product)) break;
    bytes[axis] = product;
  }
  return bytes;
}

/// For the integer buffers that a device fills itself.
std::string describe_bytes(const TensorInfo& info) {
  if (!info.quantization && info.dtype != DType::UInt8) return "";
  std::vector<std::string> bytes;
  for (const std::optional<int64_t>& count : byte_extents(info)) bytes.push_back(count ? std::to_string(*count) : "?");
  return format("strides [{}], {} bytes", join({bytes.begin() + 1, bytes.end()}, ","), bytes[0]);
}

Json tensor_json(const TensorInfo& info) {
  Json quantization;
  if (const auto& stored = info.quantization) {
    quantization = Json::object({{"scale", stored->scale}, {"zero_point", stored->zero_point}, {"axis", stored->axis}});
  }
  Json tensor = Json::object({{"name", info.name},
                              {"dtype", to_string(info.dtype)},
                              {"shape", info.shape ? json_array(*info.shape, dimension_json) : Json()},
                              {"quantization", quantization}});
  const std::vector<std::optional<int64_t>> bytes = byte_extents(info);
  if (info.quantization || info.dtype == DType::UInt8) {
    tensor.add("strides", info.shape ? Json(std::vector(bytes.begin() + 1, bytes.end())) : Json());
    tensor.add("byte_size", bytes[0]);
  }
  if (!info.signature_name.empty()) tensor.add("signature_name", info.signature_name);
  return tensor;
}

template <class Pairs>
Json object_of(const Pairs& pairs) {
  Json object = Json::object();
  for (const auto& [key, value] : pairs) object.add(key, value);
  return object;
}

Json model_json(const ModelInfo& model) {
  const Provenance& provenance = model.provenance;
  const auto unsupported_json = [](const UnsupportedNode& node) {
    return Json::object({{"op", node.op}, {"node", node.node}, {"reason", node.reason}});
  };
  return Json::object({{"name", model.name},
                       {"inputs", json_array(model.signature.inputs, tensor_json)},
                       {"outputs", json_array(model.signature.outputs, tensor_json)},
                       {"overridable", json_array(model.signature.overridable, tensor_json)},
                       {"operators", object_of(model.operator_counts)},
                       {"unsupported", json_array(model.unsupported, unsupported_json)},
                       {"interface_changes", model.interface_changes},
                       {"int8", provenance.int8 ? int8_json(*provenance.int8) : Json()},
                       {"provenance", Json::object({{"source_file", provenance.source_file},
                                                    {"source_format", provenance.source_format},
                                                    {"source_hash", provenance.source_hash},
                                                    {"plumb_version", provenance.plumb_version},
                                                    {"options", object_of(provenance.options)}})},
                       {"backend_blobs", object_of(model.backend_blobs)}});
}

std::string describe_quantization(const Quantization& quantization) {
  if (quantization.scale.size() != 1)
    return format("{} scales along axis {}", quantization.scale.size(), quantization.axis.value_or(0));
  return format("scale {}, zero point {}", quantization.scale[0],
                quantization.zero_point.empty() ? 0 : quantization.zero_point[0]);
}

}  // namespace

Json file_json(const FileInfo& file) {
  return Json::object({{"format", file.format}, {"models", json_array(file.models, model_json)}});
}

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
  for (const std::string& change : model.interface_changes) print("  interface change: {}", change);
  for (const auto& [backend, bytes] : model.backend_blobs) print("  stored for backend {}: {} bytes", backend, bytes);
}

void add_placement(Json& document, const Placement& placement) {
  Json counts = Json::object();
  for (const auto& [backend, nodes] : placement.nodes_by_backend) {
    if (nodes > 0) counts.add(backend, nodes);
  }
  document.add("placement", counts);
  document.add(
      "fallbacks", json_array(placement.fallbacks, [](const Fallback& fallback) {
        return Json::object(
            {{"node", fallback.node}, {"op", fallback.op}, {"backend", fallback.backend}, {"reason", fallback.reason}});
      }));
}

std::string describe_placement(const Placement& placement) {
  std::vector<std::string> parts;
  for (const auto& [backend, nodes] : placement.nodes_by_backend) {
    if (nodes > 0) parts.push_back(format("{} on {}", count_of(nodes, "node"), backend));
  }
  return parts.empty() ? "no nodes" : join(parts, ", ");
}

Json step_json(const StepLabel& step) {
  return Json::object({{"tensor", step.tensor},
                       {"op", step.op},
                       {"nodes", step.nodes},
                       {"kernel", step.kernel},
                       {"backend", step.backend},
                       {"shape", step.shape}});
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
