#include "compiler/quantize/data.h"

#include <algorithm>
#include <cmath>

#include "runtime/core/check.h"
#include "runtime/session/inputs.h"

namespace plumb::quantize {
namespace {

/// As many as fit in a few megabytes.
int64_t most_to_hold(const Data::Sample& first, size_t true_inputs) {
  constexpr int64_t room = 8 << 20;
  int64_t bytes = 1;
  for (size_t i = 0; i < true_inputs; ++i) bytes += static_cast<int64_t>(first[i].byte_size());
  return std::clamp<int64_t>(room / bytes, 8, 256);
}

/// One from each stretch, at varying places, since files are often sorted by class or cycle through the classes.
Ints spread_indices(int64_t samples, int64_t count) {
  Ints indices;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t start = i * samples / count;
    const int64_t length = (i + 1) * samples / count - start;
    indices.push_back(start + (length - 1 + i * 7919) % length);
  }
  return indices;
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

std::vector<Tensor> read_sample(const Network& network, const Samples& samples, int64_t index, std::string_view role) {
  try {
    const NamedTensors inputs = samples.read(index);
    std::vector<Tensor> sample = graph_inputs(network, positional_inputs(network, inputs));
    for (const auto& [name, tensor] : inputs) check_numbers(name, tensor);
    return sample;
  } catch (const Error& error) {
    rethrow_in(format("{} sample {}", role, index), error);
  }
}

Data::Data(const Network& network, const Int8Options& options, Workers workers)
    : network_(network), options_(options), workers_(std::move(workers)) {
  const int64_t samples = options.calibration.count;
  const Sample first = read(0);
  find_unvarying_inputs(first);
  const int64_t most = most_to_hold(first, network.signature.inputs.size());
  if (is_validated()) {
    for (const int64_t index : spread_indices(options.validation.count, std::min(options.validation.count, 2 * most)))
      held_out_.push_back(read_sample(network, options.validation, index, "validation"));
    return;
  }
  held_out_indices_ =
      spread_indices(samples, std::min({std::max(ceil_div(samples, 5), fewest_judged), most, samples / 2}));
  for (const int64_t index : held_out_indices_) held_out_.push_back(read(index));
  if (held_out_.empty()) held_out_.push_back(first);
}

void Data::find_unvarying_inputs(const Sample& first) {
  // A spread of the samples tells a state that was never filled in, and reading all might take as long as calibration.
  constexpr int64_t most_samples = 32;
  const size_t inputs = network_.signature.inputs.size();
  if (inputs < 2) return;
  for (size_t i = 0; i < inputs; ++i) unvarying_inputs_.push_back(i);
  for (const int64_t index :
       spread_indices(options_.calibration.count, std::min(options_.calibration.count, most_samples))) {
    const Sample sample = read(index);
    std::erase_if(unvarying_inputs_, [&](size_t i) {
      return !std::ranges::equal(std::span(sample[i].bytes(), sample[i].byte_size()),
                                 std::span(first[i].bytes(), first[i].byte_size()));
    });
    if (unvarying_inputs_.empty()) return;
  }
  if (unvarying_inputs_.size() == inputs) unvarying_inputs_.clear();
}

void Data::stream_judged(const std::function<void(const Sample&)>& use) const {
  if (!is_validated()) std::ranges::for_each(held_out_, use);
  for (int64_t index = 0; index < options_.validation.count; ++index) {
    use(read_sample(network_, options_.validation, index, "validation"));
    report_progress(index + 1, options_.validation.count);
  }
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
