#include "tools/inputs/made_up.h"

#include <algorithm>
#include <random>

#include "compiler/files/fit.h"
#include "compiler/pipeline/accepted_sizes.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/shape.h"
#include "runtime/session/model_access.h"

namespace plumb {
namespace {

/// The standard fixes the engine's numbers, but not those of its distributions.
float random_value(const Tensor& tensor, std::mt19937& engine) {
  const auto bits = static_cast<uint32_t>(engine());
  if (is_float(tensor.dtype())) return static_cast<float>(bits >> 8) * 0x1p-23F - 1;
  if (tensor.dtype() == DType::UInt8 || tensor.dtype() == DType::Int8) return static_cast<float>(bits >> 24);
  // A lone integer is more often a count or a divisor than an index.
  return tensor.size() == 1 ? 1 : static_cast<float>(bits >> 31);
}

void randomize(Tensor& tensor, std::mt19937& engine) {
  // In pieces, so that a benchmark's peak memory is the model's.
  constexpr int64_t piece = 4096;
  std::vector<float> values(piece);
  for (int64_t done = 0; done < tensor.size(); done += piece) {
    const int64_t count = std::min(piece, tensor.size() - done);
    std::generate_n(values.begin(), count, [&] { return random_value(tensor, engine); });
    convert_elements(DType::Float32, values.data(), tensor.dtype(), tensor.bytes() + done * size_of(tensor.dtype()),
                     count);
  }
}

}  // namespace

Tensor random_tensor(DType dtype, Shape shape) {
  std::mt19937 engine;
  Tensor tensor = Tensor::uninitialized(dtype, std::move(shape));
  randomize(tensor, engine);
  return tensor;
}

NamedTensors make_up_inputs(const Model& model, const Signature& signature, Filling filling) {
  std::mt19937 engine;
  NamedTensors inputs;
  const std::vector<TrialInput> trials = accepted_inputs(signature, *network_of(model).graph);
  for (size_t i = 0; i < trials.size(); ++i) {
    const TensorInfo& input = signature.inputs[i];
    const auto& [shape, value] = trials[i];
    if (!shape) {
      fail(ErrorCode::InvalidArgument, "the model does not declare the rank of input '{}'; add --shape or -i",
           input.name);
    }
    Tensor& tensor = inputs[input.name] = Tensor::zeros(input.dtype, *shape);
    if (filling == Filling::Random) randomize(tensor, engine);
    if (value) tensor = Tensor::scalar(*value);
  }
  return inputs;
}

}  // namespace plumb
