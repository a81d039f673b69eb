#include "compiler/pipeline/fixed_shapes.h"

#include <algorithm>

#include "compiler/files/numbers.h"
#include "compiler/files/text.h"
#include "compiler/pipeline/input_conditions.h"
#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/core/text.h"
#include "runtime/session/inputs.h"

namespace plumb {
namespace {

/// Gives the free dimensions of `info` the extents that `shape` knows.
void narrow(TensorInfo& info, const Shape& shape, std::string_view role, std::vector<std::string>& changes) {
  if (info.shape && info.shape->size() != shape.size()) return;
  const TensorInfo declared = info;
  if (!info.shape) info.shape.emplace(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Dimension& dimension = (*info.shape)[axis];
    if (dimension.size < 0 && shape[axis] != unknown_dim) dimension = {shape[axis], {}};
  }
  if (info == declared) return;
  changes.push_back(format("{} '{}' is fixed to {}; the source declares {}", role, info.name, describe_type(info),
                           describe_type(declared)));
}

}  // namespace

InputShapes shapes_for(const Signature& signature, const InputShapes& shapes) {
  InputShapes own;
  for (const TensorInfo& input : signature.inputs) {
    const auto found =
        std::find_if(shapes.begin(), shapes.end(), [&](const auto& shape) { return input.is_called(shape.first); });
    if (found == shapes.end()) continue;
    checked_byte_size(input.dtype, found->second);
    if (!shape_fits(input, found->second)) {
      fail(ErrorCode::InvalidArgument, "the shape {} does not fit input '{}', which is {}", found->second, input.name,
           describe_type(input));
    }
    own.emplace(input.name, found->second);
  }
  // For its error, which is clearer than that of a graph that is built for such shapes.
  Signature trial = signature;
  settle_conditions(trial, own);
  return own;
}

void check_shape_names(const InputShapes& shapes, std::span<const TensorInfo> inputs) {
  for (const auto& shape : shapes) {
    if (std::none_of(inputs.begin(), inputs.end(),
                     [&](const TensorInfo& input) { return input.is_called(shape.first); })) {
      fail(ErrorCode::InvalidArgument, "a shape is given for '{}', but the inputs are {}", shape.first,
           inputs.empty() ? "none" : describe_tensors(inputs));
    }
  }
}

InputShapes recorded_shapes(const Provenance& provenance) {
  InputShapes shapes;
  for (const auto& [option, text] : provenance.options) {
    if (option != "shape") continue;
    const size_t equals = text.rfind('=');
    Shape& shape = shapes[text.substr(0, equals)] = {};
    for (const std::string_view extent : split(std::string_view(text).substr(equals + 1), "[,]"))
      shape.push_back(static_cast<int64_t>(std::clamp(parse_number(extent).value_or(-1), -1.0, 0x1p40)));
  }
  return shapes;
}

InputShapes resized_shapes(const Network& network) {
  const auto resizes = [](const std::string& change) { return change.find("' is resized to ") != std::string::npos; };
  return std::ranges::any_of(network.interface_changes, resizes) ? recorded_shapes(network.provenance) : InputShapes();
}

void fix_shapes(Network& network, const InputShapes& shapes) {
  std::vector<std::string>& changes = network.interface_changes;
  const size_t earlier_changes = changes.size();
  settle_conditions(network.signature, shapes);
  for (TensorInfo& input : network.signature.inputs) {
    const auto found = shapes.find(input.name);
    if (found == shapes.end()) continue;
    narrow(input, found->second, "input", changes);
    network.provenance.options.emplace_back("shape", format("{}={}", input.name, found->second));
  }
  if (changes.size() == earlier_changes || !network.graph) return;
  for (size_t i = 0; i < network.signature.outputs.size(); ++i) {
    const Type& type = network.graph->type(network.graph->outputs()[i]);
    if (type.shape) narrow(network.signature.outputs[i], *type.shape, "output", changes);
  }
}

}  // namespace plumb
