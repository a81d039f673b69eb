#include "compiler/quantize/sample_checks.h"

#include <algorithm>

#include "compiler/quantize/error_meter.h"
#include "runtime/core/check.h"
#include "runtime/core/convert.h"

namespace plumb::quantize {

/// Placeholder data would give every tensor a range that real inputs leave at once.
void refuse_blank_samples(const Samples& samples) {
  for (int64_t index = 0; index < samples.count; ++index) {
    for (const auto& [name, tensor] : samples.read(index)) {
      const std::span bytes(tensor.bytes(), tensor.byte_size());
      if (std::any_of(bytes.begin(), bytes.end(), [](std::byte byte) { return byte != std::byte{0}; })) return;
    }
  }
  fail(ErrorCode::InvalidArgument, "every calibration sample is all zeros; give samples like the real inputs");
}

std::optional<std::string> why_samples_prove_nothing(const Data& data, const Judge& judge) {
  if (data.judged_count() < fewest_judged || data.calibration_count() < fewest_judged) {
    return format(
        "too few samples to prove an accuracy floor: there are {}, but it takes {} to set the ranges and {} others to "
        "judge them, and a hundred or more are better",
        data.calibration_count() + data.judged_count(), fewest_judged, fewest_judged);
  }
  // 20 dB. Features with a large offset vary as little, but then the outputs do.
  constexpr double least_varying_share = 0.01;
  if (judge.varying_share() >= least_varying_share) return std::nullopt;
  for (size_t i = 0; i < data.network().signature.inputs.size(); ++i) {
    ErrorMeter meter;
    for (const Data::Sample& sample : data.held_out()) {
      const Tensor reals = convert(sample[i], DType::Float32);
      meter.add(reals, reals);
    }
    if (meter.varying_share() >= least_varying_share) return std::nullopt;
  }
  return "the samples are too alike to prove an accuracy floor: under 1% of the power of their inputs and outputs "
         "varies between them. Give samples of different scenes, and check their --mean and --std";
}

std::vector<Int8Input> clipped_inputs(const Calibrated& model, const Data& data) {
  const std::vector<TensorInfo>& declared = data.network().signature.inputs;
  std::vector<Int8Input> inputs;
  for (size_t i = 0; i < declared.size(); ++i) {
    if (!model.statistics.tensors.contains(model.graph.inputs()[i])) continue;
    const Range range = model.statistics.tensors.at(model.graph.inputs()[i]).extremes();
    const float step = Grid::over(range).scale;
    double outside = 0;
    double count = 0;
    for (const Data::Sample& sample : data.held_out()) {
      outside += static_cast<double>(std::ranges::count_if(
          sample[i].values<float>(), [&](float x) { return x < range.low - step || x > range.high + step; }));
      count += static_cast<double>(sample[i].size());
    }
    inputs.push_back({declared[i].name, outside / std::max(count, 1.0)});
  }
  return inputs;
}

}  // namespace plumb::quantize
