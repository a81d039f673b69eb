#include "compiler/importers/interface.h"

#include <algorithm>

#include "runtime/core/check.h"
#include "runtime/core/describe.h"
#include "runtime/core/text.h"
#include "runtime/ops/shape_rules.h"

namespace plumb {

Type declared_type(const TensorInfo& info) {
  if (!info.shape) return {info.dtype, std::nullopt};
  Shape shape;
  for (const Dimension& dimension : *info.shape) shape.push_back(dimension.size);
  return {info.dtype, shape};
}

Type input_type(const TensorInfo& input, const ImportOptions& options) {
  Type type = declared_type(input);
  if (const auto given = options.input_shapes.find(input.name); given != options.input_shapes.end()) {
    if (!is_static(given->second) || !fits(type, {type.dtype, given->second})) {
      fail(ErrorCode::InvalidArgument, "the shape {} does not fit input '{}', which is {}", given->second, input.name,
           type);
    }
    type.shape = given->second;
  }
  Shape smallest = type.shape.value_or(Shape());
  std::replace(smallest.begin(), smallest.end(), unknown_dim, int64_t{1});
  try {
    checked_byte_size(type.dtype, smallest);
  } catch (const Error& error) {
    rethrow_in(format("input '{}'", input.name), error);
  }
  return type;
}

void resize_input(TensorInfo& input, const ImportOptions& options, std::vector<std::string>& changes) {
  const auto given = options.input_shapes.find(input.name);
  if (given == options.input_shapes.end() || !input.shape || input.shape->size() != given->second.size()) return;
  const TensorInfo declared = input;
  for (size_t axis = 0; axis < given->second.size(); ++axis) {
    int64_t& size = (*input.shape)[axis].size;
    if (size >= 0) size = given->second[axis];
  }
  if (input == declared) return;
  changes.push_back(format("input '{}' is resized to {}; the source declares {}", input.name, describe_type(input),
                           describe_type(declared)));
}

void check_shapes_name_inputs(const ImportOptions& options, std::span<const TensorInfo> inputs) {
  std::vector<std::string> names;
  for (const TensorInfo& input : inputs) names.push_back(input.name);
  for (const auto& given : options.input_shapes) {
    if (std::find(names.begin(), names.end(), given.first) != names.end()) continue;
    fail(ErrorCode::InvalidArgument, "a shape is given for '{}', but the model's inputs are {}", given.first,
         names.empty() ? "none" : quoted_list(names));
  }
}

}  // namespace plumb
