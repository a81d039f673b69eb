#include "tools/verify/diagnosis/whole_model.h"

#include <algorithm>
#include <cmath>

#include "compiler/quantize/runner.h"
#include "plumb/error.h"
#include "runtime/core/convert.h"
#include "runtime/core/dtype.h"
#include "runtime/core/format.h"
#include "tools/verify/rounding.h"

namespace plumb {
namespace {

/// One simulated run shows the usual size of the noise, not its extreme.
constexpr double noise_margin = 4;

ValueIds values_of(const std::vector<Suspect>& suspects) {
  ValueIds values;
  for (const Suspect& suspect : suspects) values.push_back(suspect.value);
  return values;
}

/// Empty if the model refuses the inputs.
std::span<const Tensor> rerun(quantize::Runner& runner, const std::vector<Tensor>& inputs) {
  try {
    return runner.run(inputs);
  } catch (const Error&) {
    return {};
  }
}

/// Integers that stand for floats are judged up to their unknown scale and zero point.
double misfit_of(const Suspect& suspect, const Values& predicted) {
  if (predicted.size() != suspect.got.size()) return HUGE_VAL;
  if (is_float(suspect.wanted.dtype) && are_whole(suspect.got)) {
    const double correlation = fit_line(predicted, suspect.got).correlation;
    if (!std::isnan(correlation)) return std::sqrt(std::max(0.0, 2 - 2 * correlation));
  }
  const Gap gap = gap_between(predicted, suspect.got);
  return gap.rms == 0 ? 0 : gap.rms / gap.signal;
}

Explanation explain_with(const Suspect& suspect, const Tensor& predicted) {
  const Expectation wanted = Expectation::of(predicted, suspect.wanted.slack);
  constexpr double least_gain = 4;
  if (!(least_gain * misfit_of(suspect, wanted.values) < misfit_of(suspect, suspect.wanted.values)))
    return std::nullopt;
  const double former_rms = gap_between(suspect.got, suspect.wanted.values).rms;
  if (wanted.is_met_by(suspect.got) || reproduces(suspect.got, wanted.values, former_rms)) return std::vector<Cause>();
  return are_whole(suspect.got) ? explain_values(suspect.got, wanted) : std::nullopt;
}

int64_t count_moved(const Values& values, const Values& wanted) {
  int64_t moved = 0;
  for (size_t i = 0; i < values.size(); ++i)
    moved += distance(values[i], wanted[i]) > 2e-5 * std::abs(wanted[i]) ? 1 : 0;
  return moved;
}

/// Noise is no larger than the simulated noise, and touches about as many elements.
bool is_like(const Suspect& suspect, const Values& simulated) {
  if (simulated.size() != suspect.got.size()) return false;
  const Values& wanted = suspect.wanted.values;
  const Gap real = gap_between(suspect.got, wanted);
  const Gap noise = gap_between(simulated, wanted);
  const auto moved = static_cast<double>(count_moved(suspect.got, wanted));
  return std::isfinite(noise.worst) && real.worst <= noise_margin * noise.worst &&
         real.rms <= noise_margin * noise.rms &&
         noise_margin * moved >= static_cast<double>(count_moved(simulated, wanted));
}

Explanation explain_by_halves(const Suspect& suspect, const Values& simulated) {
  if (simulated.size() != suspect.got.size() || !is_float(suspect.wanted.dtype)) return std::nullopt;
  const Gap real = gap_between(suspect.got, suspect.wanted.values);
  if (std::isinf(real.worst) && gap_between(suspect.got, simulated).error() <= 2e-2) {
    return {{{"precision", "fp16 overflows on the way to it: the model in fp16 has NaN or infinity in the same places",
              "run in fp32; `plumb verify MODEL` names the tensors that pass 65504"}}};
  }
  if (!is_like(suspect, simulated)) return std::nullopt;
  return {{{"precision",
            format("its error of {:.1e} is fp16 noise: the model with every tensor rounded to fp16 has {:.1e}",
                   real.error(), gap_between(simulated, suspect.wanted.values).error()),
            "nothing is broken; ask the runtime for fp32 if you need more digits"}}};
}

std::vector<Tensor> simulate(const Truth& truth, const ValueIds& values, RoundingNoise noise) {
  try {
    return truth.replay(values, {}).run(values, &noise);
  } catch (const Error& error) {
    // Noise that pushes an index out of range explains nothing.
    if (error.code() == ErrorCode::LimitExceeded) throw;
    return std::vector<Tensor>(values.size(), Tensor::zeros(DType::Float32, {0}));
  }
}

}  // namespace

std::optional<InputExplanation> explain_by_inputs(const std::vector<Suspect>& suspects, const Truth& truth,
                                                  const std::vector<TensorInfo>& declared, const ImageOptions& image) {
  // On the CPU backend, since a search takes about a hundred runs.
  quantize::Runner runner(truth.graph(), values_of(suspects));
  const Misfit misfit = [&](const std::vector<Tensor>& inputs) {
    const std::span<const Tensor> results = rerun(runner, inputs);
    double sum = results.empty() ? HUGE_VAL : 0;
    for (size_t i = 0; i < results.size(); ++i) sum += misfit_of(suspects[i], to_doubles(results[i]));
    return sum / static_cast<double>(suspects.size());
  };
  std::vector<Tensor> inputs;
  for (const ValueId input : truth.graph().inputs()) inputs.push_back(truth.tensor(input));
  std::optional<InputMistake> mistake = likeliest_input_mistake(declared, inputs, image, misfit);
  if (!mistake) return std::nullopt;

  InputExplanation explanation = {std::move(*mistake)};
  const std::span<const Tensor> results = rerun(runner, explanation.mistake.inputs);
  size_t reproduced = 0;
  int64_t evidence = 0;
  for (size_t i = 0; i < results.size(); ++i) {
    if (!explanation.rest.emplace_back(explain_with(suspects[i], results[i]))) continue;
    ++reproduced;
    evidence += results[i].size();
  }
  // Some bound fits any single number.
  const int64_t needed = explanation.mistake.cause.kind == "saturation" ? 2 : 1;
  return 2 * reproduced >= suspects.size() && evidence >= needed ? std::optional(explanation) : std::nullopt;
}

std::vector<Explanation> explain_by_rounding(const std::vector<Suspect>& suspects, const Truth& truth) {
  const ValueIds values = values_of(suspects);
  constexpr int random_trial = 2;
  const std::vector<Tensor> singles = simulate(truth, values, RoundingNoise(random_trial));
  const std::vector<Tensor> halves = simulate(truth, values, RoundingNoise::to_halves());
  std::vector<Explanation> explanations;
  for (size_t i = 0; i < suspects.size(); ++i) {
    const Suspect& suspect = suspects[i];
    const Values single = to_doubles(singles[i]);
    const Gap real = gap_between(suspect.got, suspect.wanted.values);
    const Gap noise = single.size() == suspect.got.size() ? gap_between(single, suspect.wanted.values) : Gap();
    // The simulated float32 noise is already generous.
    const bool right = std::isfinite(noise.worst) && real.worst <= 2 * noise.worst && real.rms <= 2 * noise.rms;
    explanations.push_back(right ? std::vector<Cause>() : explain_by_halves(suspect, to_doubles(halves[i])));
  }
  return explanations;
}

}  // namespace plumb
