#include "compiler/quantize/data.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/check.h"
#include "runtime/session/inputs.h"

namespace plumb::quantize {
namespace {

/// A fifth of the samples, as far as they fit in a few megabytes.
int64_t count_to_hold_out(int64_t samples, const Data::Sample& first, size_t true_inputs) {
  constexpr int64_t room = 8 << 20;
  int64_t bytes = 1;
  for (size_t i = 0; i < true_inputs; ++i) bytes += static_cast<int64_t>(first[i].byte_size());
  return samples < 2 ? 0 : std::min(ceil_div(samples, 5), std::clamp<int64_t>(room / bytes, 8, 256));
}

void check_numbers(const std::string& name, const Tensor& tensor) {
  if (tensor.dtype() != DType::Float32) return;
  const std::span<const float> values = tensor.values<float>();
  // An attention mask may hold minus infinity.
  if (std::any_of(values.begin(), values.end(), [](float x) { return std::isnan(x) || (std::isinf(x) && x > 0); })) {
    fail(ErrorCode::InvalidArgument, "input '{}' holds NaN or infinity; remove that sample", name);
  }
}

}  // namespace

std::vector<Tensor> read_sample(const Network& network, const Samples& samples, int64_t index) {
  try {
    const NamedTensors inputs = samples.read(index);
    std::vector<Tensor> sample = graph_inputs(network, positional_inputs(network, inputs));
    for (const auto& [name, tensor] : inputs) check_numbers(name, tensor);
    return sample;
  } catch (const Error& error) {
    rethrow_in(format("calibration sample {}", index), error);
  }
}

Data::Data(const Network& network, const Int8Options& options, Workers workers)
    : network_(network), options_(options), workers_(std::move(workers)) {
  const int64_t samples = options.calibration.count;
  const Sample first = read(0);
  const int64_t count = count_to_hold_out(samples, first, network.signature.inputs.size());
  for (int64_t i = 0; i < count; ++i) {
    // One from each stretch, at varying places, since files are often sorted by class or cycle through the classes.
    const int64_t start = i * samples / count;
    const int64_t length = (i + 1) * samples / count - start;
    held_out_indices_.push_back(start + (length - 1 + i * 7919) % length);
    held_out_.push_back(read(held_out_indices_.back()));
  }
  if (count == 0) held_out_.push_back(first);
}

void Data::stream(const std::function<void(const Sample&)>& use) const {
  for (int64_t index = 0; index < options_.calibration.count; ++index) {
    if (!std::binary_search(held_out_indices_.begin(), held_out_indices_.end(), index)) use(read(index));
    report_progress(index + 1, options_.calibration.count);
  }
}

void Data::report_progress(int64_t done, int64_t total) const {
  if (options_.on_progress) options_.on_progress(done, total);
}

}  // namespace plumb::quantize
