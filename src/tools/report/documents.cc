#include "tools/report/documents.h"

#include <algorithm>

#include "compiler/files/json.h"
#include "runtime/core/format.h"
#include "tools/report/int8_table.h"
#include "tools/verify/report.h"

namespace plumb::report {
namespace {

Json dimension_json(const Dimension& dimension) {
  if (dimension.size >= 0) return dimension.size;
  return dimension.symbol.empty() ? Json() : Json(dimension.symbol);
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
    tensor["strides"] = info.shape ? Json(std::vector(bytes.begin() + 1, bytes.end())) : Json();
    tensor["byte_size"] = bytes[0];
  }
  if (!info.signature_name.empty()) tensor["signature_name"] = info.signature_name;
  return tensor;
}

template <class Pairs>
Json object_of(const Pairs& pairs) {
  Json object = Json::object();
  for (const auto& [key, value] : pairs) object[key] = value;
  return object;
}

/// An option may be given for each of several inputs, and a key may occur only once.
Json options_json(const Provenance& provenance) {
  std::vector<std::pair<std::string, std::string>> joined;
  for (const auto& option : provenance.options) {
    const auto same =
        std::find_if(joined.begin(), joined.end(), [&](const auto& it) { return it.first == option.first; });
    if (same == joined.end()) {
      joined.push_back(option);
    } else {
      same->second += "; " + option.second;
    }
  }
  return object_of(joined);
}

Json layer_json(const Int8Layer& layer) {
  const bool is_int8 = layer.float_reason.empty();
  return Json::object({{"name", layer.name},
                       {"op", layer.op},
                       {"precision", precision_of(layer)},
                       {"reason", is_int8 ? Json() : Json(layer.float_reason)},
                       {"scale", is_int8 ? Json(layer.scale) : Json()},
                       {"clipped", layer.clipped},
                       {"cosine", layer.cosine},
                       {"sqnr_db", layer.sqnr_db}});
}

Json output_json(const Int8Output& output) {
  return Json::object({{"name", output.name},
                       {"cosine", output.cosine},
                       {"sqnr_db", output.sqnr_db},
                       {"worst_slice", output.worst_slice.empty() ? Json() : Json(output.worst_slice)},
                       {"worst_slice_sqnr_db", output.worst_slice_sqnr_db},
                       {"min_sqnr_db", output.min_sqnr_db},
                       {"largest_error", output.largest_error},
                       {"agreement", output.agreement},
                       {"float_accuracy", output.float_accuracy},
                       {"accuracy", output.accuracy}});
}

Json check_json(const Check& check) {
  Json object = step_json(check.label);
  object["verdict"] = verdict_name(check.verdict);
  object["total_error"] = check.total_error;
  object["own_error"] = check.own_error;
  object["detail"] = check.detail;
  return object;
}

Json backend_json(const BackendReport& backend) {
  const Check* bad = backend.first_bad();
  return Json::object({{"backend", backend.backend},
                       {"ok", bad == nullptr},
                       {"tensors_checked", backend.tensors_checked},
                       {"first_bad", bad != nullptr ? check_json(*bad) : Json()},
                       {"steps", json_array(backend.steps, check_json)},
                       {"outputs", json_array(backend.outputs, check_json)}});
}

Json device_json(const DeviceInfo& device) {
  Json object = Json::object({{"name", device.name}});
  for (const auto& [key, value] : device.properties) object[key] = value;
  return object;
}

Json availability_json(const BackendInfo& backend) {
  return Json::object({{"name", backend.name},
                       {"available", backend.available},
                       {"devices", json_array(backend.devices, device_json)},
                       {"reason", backend.available ? Json() : Json(backend.reason)}});
}

}  // namespace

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

namespace {

Json weights_json(const WeightReport& report) {
  Json object =
      Json::object({{"matrices", object_of(report.matrices)}, {"weights", report.weights}, {"bytes", report.bytes}});
  if (const std::optional<TextQuality>& quality = report.quality) {
    object.update(Json::object({{"held_out_tokens", quality->tokens},
                                {"perplexity", quality->perplexity},
                                {"source_perplexity", quality->source_perplexity},
                                {"top_token_agreement", quality->agreement}}));
  }
  return object;
}

}  // namespace

Json model_json(const ModelInfo& model) {
  const Provenance& provenance = model.provenance;
  const auto unsupported_json = [](const UnsupportedNode& node) {
    return Json::object({{"op", node.op}, {"node", node.node}, {"reason", node.reason}});
  };
  const auto condition_json = [](const Condition& condition) { return Json(condition.text); };
  Json object = Json::object({{"name", model.name},
                              {"inputs", json_array(model.signature.inputs, tensor_json)},
                              {"outputs", json_array(model.signature.outputs, tensor_json)},
                              {"overridable", json_array(model.signature.overridable, tensor_json)},
                              {"conditions", json_array(model.signature.conditions, condition_json)},
                              {"operators", object_of(model.operator_counts)},
                              {"unsupported", json_array(model.unsupported, unsupported_json)},
                              {"interface_changes", model.interface_changes},
                              {"int8", provenance.int8 ? int8_json(*provenance.int8) : Json()},
                              {"provenance", Json::object({{"source_file", provenance.source_file},
                                                           {"source_format", provenance.source_format},
                                                           {"source_hash", provenance.source_hash},
                                                           {"plumb_version", provenance.plumb_version},
                                                           {"options", options_json(provenance)}})},
                              {"backend_blobs", object_of(model.backend_blobs)}});
  if (model.weights) object["weight_format"] = weights_json(*model.weights);
  return object;
}

Json file_json(const FileInfo& file) {
  return Json::object({{"format", file.format}, {"models", json_array(file.models, model_json)}});
}

Json int8_json(const Int8Report& report) {
  const auto input_json = [](const Int8Input& input) {
    return Json::object({{"name", input.name}, {"clipped", input.clipped}});
  };
  return Json::object({{"method", report.method},
                       {"min_sqnr_db", report.min_sqnr_db},
                       {"calibration_samples", report.calibration_samples},
                       {"held_out_samples", report.held_out_samples},
                       {"layers", json_array(report.layers, layer_json)},
                       {"outputs", json_array(report.outputs, output_json)},
                       {"inputs", json_array(report.inputs, input_json)},
                       {"modelled_speedup", report.modelled_speedup}});
}

Json step_json(const StepLabel& step) {
  return Json::object({{"tensor", step.tensor},
                       {"op", step.op},
                       {"nodes", step.nodes},
                       {"kernel", step.kernel},
                       {"backend", step.backend},
                       {"shape", step.shape}});
}

Json verify_json(const VerifyReport& report) {
  const auto finding_json = [](const Finding& finding) {
    return Json::object({{"kind", finding.kind},
                         {"tensor", finding.tensor},
                         {"message", finding.message},
                         {"fix", finding.fix},
                         {"affects", finding.affects},
                         {"cause", finding.cause},
                         {"op", finding.op}});
  };
  const auto comparison_json = [](const Comparison& one) {
    return Json::object({{"tensor", one.tensor},
                         {"file", one.file},
                         {"shape", one.shape},
                         {"verdict", one.verdict},
                         {"error", one.error},
                         {"cosine", one.cosine},
                         {"sqnr_db", one.sqnr_db},
                         {"own_sqnr_db", one.own_sqnr_db}});
  };
  return Json::object({{"ok", report.ok},
                       {"interface_changes", report.interface_changes},
                       {"backends", json_array(report.backends, backend_json)},
                       {"compared", json_array(report.comparisons, comparison_json)},
                       {"findings", json_array(report.findings, finding_json)},
                       {"not_compared", report.not_compared},
                       {"notes", report.notes}});
}

Json devices_json(const std::vector<BackendInfo>& backends) {
  return Json::object({{"backends", json_array(backends, availability_json)}});
}

}  // namespace plumb::report
