#include "tools/inputs/shapes.h"

#include <charconv>

#include "compiler/files/text.h"
#include "runtime/core/check.h"
#include "runtime/core/describe.h"

namespace plumb {
namespace {

Shape parse_extents(std::string_view text, const std::string& spec) {
  Shape shape;
  for (std::string_view rest = trim(text, " []()"); !rest.empty();) {
    const size_t separator = rest.find_first_of("xX,");
    const std::string_view word = trim(rest.substr(0, separator));
    int64_t extent = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), extent);
    if (error != std::errc() || end != word.data() + word.size() || extent < 0) {
      fail(ErrorCode::InvalidArgument, "--shape {}: '{}' is not a size; write NAME=1x3x224x224", spec, word);
    }
    shape.push_back(extent);
    rest = separator == std::string_view::npos ? "" : rest.substr(separator + 1);
  }
  return shape;
}

}  // namespace

InputShapes parse_shapes(const std::vector<std::string>& specs) {
  InputShapes shapes;
  for (const std::string& spec : specs) {
    // A name may hold '=', and extents never do.
    const size_t equals = spec.rfind('=');
    const std::string name = equals == std::string::npos ? "" : spec.substr(0, equals);
    if (!shapes.emplace(name, parse_extents(spec.substr(equals + 1), spec)).second) {
      fail(ErrorCode::InvalidArgument, "--shape {}: this input already has a shape", spec);
    }
  }
  return shapes;
}

InputShapes name_shapes(InputShapes shapes, const Signature& signature) {
  auto unnamed = shapes.extract("");
  if (!unnamed) return shapes;
  if (signature.inputs.size() != 1) {
    fail(ErrorCode::InvalidArgument, "--shape needs a name, as in NAME=1x3x224x224; the model expects {}",
         describe_tensors(signature.inputs));
  }
  shapes[signature.inputs[0].name] = unnamed.mapped();
  return shapes;
}

Signature with_shapes(Signature signature, const InputShapes& shapes) {
  const InputShapes named = name_shapes(shapes, signature);
  check_shape_names(named, signature.inputs);
  const InputShapes fitting = shapes_for(signature, named);
  for (TensorInfo& input : signature.inputs) {
    const auto found = fitting.find(input.name);
    if (found == fitting.end()) continue;
    input.shape.emplace();
    for (const int64_t extent : found->second) input.shape->push_back({extent});
  }
  return signature;
}

}  // namespace plumb
